import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf, Failure } from '../../../platform/failure.ts';
import { matchesWildcards } from './patterns.ts';

/** One line of an ssh_config file. */
export interface Directive {
  /** In lower case. */
  keyword: string;
  words: string[];
  /** All after the keyword, as written. */
  text: string;
  /** `file:line` */
  place: string;
}

/** Their text is for a shell, and follows its rules of quoting. */
const COMMANDS = /^(proxy|local|remote|knownhosts)command$/;
const WORD = /(?:\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s"'])+|["']/g;

export function readDirectives(file: string): Directive[] {
  return read(file)
    .split('\n')
    .flatMap((line, index) => {
      const [, name, text = ''] = /^([^\s=#]+)\s*=?\s*(.*)$/.exec(line.trim()) ?? [];
      if (!name) return [];
      const keyword = name.toLowerCase();
      const place = `${file}:${index + 1}`;
      const words = COMMANDS.test(keyword) ? [text] : splitWords(text, place);
      if (!text) throw badConfig(place, `${name} has no value`);
      return { keyword, words, text, place };
    });
}

export function badConfig(place: string, problem: string): Failure {
  return new Failure('invalid_settings', `${place}: ${problem}.`, 'Correct that line.');
}

/** The files that an absolute path with wildcards stands for, in order. */
export function expandPath(pattern: string): string[] {
  const step = (folders: string[], part: string) =>
    folders.flatMap((folder) =>
      (/[*?]/.test(part) ? matching(folder, part) : [part]).map((name) => join(folder, name)),
    );
  return pattern.split('/').reduce(step, ['/']);
}

function matching(folder: string, pattern: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => matchesWildcards(pattern, name) && (pattern.startsWith('.') || !name.startsWith('.')))
      .sort();
  } catch {
    return [];
  }
}

function splitWords(text: string, place: string): string[] {
  const words: string[] = [];
  for (const [word] of text.matchAll(WORD)) {
    if (word.startsWith('#')) break;
    if (word === '"' || word === "'") throw badConfig(place, 'a quote is not closed');
    const unescaped = (part: string) => part.replace(/\\(["'\\ ])/g, '$1');
    const parts = /\\.|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'/g;
    words.push(word.replace(parts, (all, double?: string, single?: string) => unescaped(double ?? single ?? all)));
  }
  return words;
}

function read(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'EISDIR'].includes(errnoOf(error) ?? '')) return '';
    throw new Failure('invalid_settings', `${file} cannot be read (${errnoOf(error)}).`, 'Make it readable.');
  }
}
