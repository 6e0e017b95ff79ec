export const SHORTCUTS = [
  ['1 – 4', 'Overview, timeline, environments, automation'],
  ['j, k', 'The next or the previous instance; Enter opens it'],
  ['/', 'Filter the instances, or write a message'],
  ['n', 'Start a hierarchy'],
  ['Ctrl+Enter', 'Send the message'],
  ['Ctrl+Q', 'Stop typing into a terminal'],
  ['?', 'This list'],
] as const;

/** Presses the element that names the key in `aria-keyshortcuts`, unless the person is writing. */
export function onShortcut(event: KeyboardEvent): void {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  const isWriting = target instanceof Element && target.closest('input:not([type=checkbox]), textarea, select, dialog');
  if (ctrlKey || metaKey || altKey || isWriting) return;
  if (key === 'j' || key === 'k') moveAmongInstances(key === 'j' ? 1 : -1);
  const element = document.querySelector<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (!element) return;
  event.preventDefault();
  element.focus();
  element.click();
}

function moveAmongInstances(step: number): void {
  const links = [...document.querySelectorAll<HTMLElement>('a.instance-link')];
  const focused = links.indexOf(document.activeElement as HTMLElement);
  const from = focused === -1 ? links.findIndex((link) => link.ariaCurrent) : focused;
  links[Math.max(0, from + step)]?.focus();
}
