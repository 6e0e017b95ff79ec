import { shorten } from '../../platform/shorten.ts';
import { elapsedText, oneLine, paint } from './output.ts';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const CLEAR_LINE = '\r\u001b[K';

/**
 * Runs long work with its progress on stderr. A terminal gets one live line, under the messages so far if `keep` is
 * set. Anything else gets a line per message.
 */
export async function withProgress<T>(
  label: string,
  work: (onProgress: (message: string) => void) => Promise<T>,
  keep = false,
): Promise<T> {
  const { stderr } = process;
  const started = Date.now();
  const elapsed = () => elapsedText(Date.now() - started);
  const log = (message: string) =>
    stderr.write(`${paint('dim', keep ? `${elapsed()} ` : '', stderr)}${oneLine(message)}\n`);
  if (!stderr.isTTY || process.env.TERM === 'dumb') return work(log);

  let latest = label;
  let frame = 0;
  const draw = () => {
    const line = shorten(
      `${FRAMES[frame++ % FRAMES.length]} ${elapsed()} ${oneLine(latest)}`,
      (stderr.columns || 80) - 1,
    );
    stderr.write(CLEAR_LINE + paint('dim', line, stderr));
  };
  const show = (message: string) => {
    latest = message;
  };
  const logAbove = (message: string) => {
    stderr.write(CLEAR_LINE);
    log(message);
  };
  const timer = setInterval(draw, FRAME_MS);
  try {
    return await work(keep ? logAbove : show);
  } finally {
    clearInterval(timer);
    stderr.write(CLEAR_LINE);
  }
}
