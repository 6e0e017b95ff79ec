import { Cell, useCell } from './cell.ts';

const parts = () => location.hash.split('/').slice(1);
const route = new Cell(parts());
addEventListener('hashchange', () => route.set(parts()));

/** The words of the address after the #: a page, then for an instance its id and a tab. */
export function useRoute(): string[] {
  return useCell(route);
}

export function instanceLink(instanceId: string, tab = ''): string {
  return `#/instance/${instanceId}${tab && `/${tab}`}`;
}
