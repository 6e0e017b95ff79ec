import { relative } from 'node:path';

/** Whether `path` is `folder` or lies below it. Links are not looked at. */
export function isWithin(folder: string, path: string): boolean {
  return !/^\.\.(\/|$)/.test(relative(folder, path));
}
