import { Terminal } from '@xterm/xterm';
import type { TerminalFrame } from '../../../../protocol/watching.ts';

const CSI = '\u001b[';
const [SMALLEST_FONT, LARGEST_FONT] = [10, 14];
/** Of a monospaced letter, as a share of the font's size. */
const LETTER_WIDTH = 0.605;

keepWithinPolicy();

/** xterm.js, showing whole frames of a tmux pane. The pane keeps its size; the font gives way. */
export class Screen {
  readonly #terminal: Terminal;
  #width = 0;
  #row = -1;

  constructor(
    private readonly box: HTMLElement,
    onKeys: (keys: string) => void,
    onLeave: () => void,
  ) {
    const style = getComputedStyle(box);
    this.#terminal = new Terminal({
      cols: 160,
      scrollback: 0,
      disableStdin: true,
      lineHeight: 1.15,
      minimumContrastRatio: 4.5,
      fontFamily: style.fontFamily,
      theme: { background: style.backgroundColor, foreground: style.color },
    });
    this.#terminal.open(box);
    this.#terminal.onData(onKeys);
    this.#terminal.attachCustomKeyEventHandler(({ ctrlKey, key }) => {
      if (ctrlKey && key === 'q') onLeave();
      // While it only watches, Tab and the rest are the browser's.
      return !this.#terminal.options.disableStdin && !(ctrlKey && key === 'q');
    });
    // Claude Code takes pastes in brackets, or each line of one would be sent by itself.
    this.#terminal.write(`${CSI}?2004h${CSI}?7l`);
  }

  allowTyping(isAllowed: boolean): void {
    this.#terminal.options.disableStdin = !isAllowed;
    if (this.#terminal.textarea) this.#terminal.textarea.tabIndex = isAllowed ? 0 : -1;
    if (isAllowed) this.#terminal.focus();
  }

  fit(width: number): void {
    this.#width = width;
    const fitting = Math.floor((4 * width) / this.#terminal.cols / LETTER_WIDTH) / 4;
    this.#terminal.options.fontSize = Math.min(LARGEST_FONT, Math.max(SMALLEST_FONT, fitting));
  }

  async draw({ screen, columns, rows, caret }: TerminalFrame): Promise<void> {
    this.#terminal.resize(Math.max(2, columns), Math.max(1, rows));
    this.fit(this.#width);
    const place = caret ? `${CSI}${caret.row + 1};${caret.column + 1}H${CSI}?25h` : `${CSI}?25l`;
    // Few fonts have these two of Claude Code's symbols.
    const text = screen.replaceAll('⎿', '└').replaceAll('⏵', '▸').replaceAll('\n', '\r\n');
    const frame = `${CSI}0m${CSI}2J${CSI}H${text}${place}`;
    await new Promise<void>((resolve) => this.#terminal.write(frame, resolve));
    this.#keepInView(screen.trimEnd().split('\n').length, rows);
  }

  close(): void {
    this.#terminal.dispose();
  }

  /** Where the box is lower than the pane, it follows the last row that has anything in it. */
  #keepInView(row: number, rows: number): void {
    if (row === this.#row) return;
    this.#row = row;
    requestAnimationFrame(() => {
      this.box.scrollTop = (this.box.scrollHeight * (row + 1)) / rows - this.box.clientHeight;
    });
  }
}

/**
 * xterm.js makes style sheets and style attributes, which the page's policy forbids. So its sheets get the nonce, and
 * its attributes go through the CSSOM. Its `documentOverride` option would miss the sheet of its viewport.
 */
function keepWithinPolicy(): void {
  const nonce = document.querySelector<HTMLElement>('link[nonce]')?.nonce ?? '';
  const create = document.createElement.bind(document);
  document.createElement = (tag: string, options?: ElementCreationOptions) => {
    const element = create(tag, options);
    if (tag === 'style') element.nonce = nonce;
    if (tag === 'span') element.setAttribute = setAttribute;
    return element;
  };
}

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === 'style') this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}
