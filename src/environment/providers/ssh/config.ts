import { createHash } from 'node:crypto';
import { homedir, hostname, userInfo } from 'node:os';
import { join, resolve } from 'node:path';
import { hostWith, runCommand } from '../../../platform/commands.ts';
import { badConfig, type Directive, expandPath, readDirectives } from './config-file.ts';
import { type Destination, isPort } from './destination.ts';
import { matchesPatterns } from './patterns.ts';

const MAX_INCLUDE_DEPTH = 16;
const MATCH_EXEC_MS = 10_000;
const SYSTEM_FOLDER = '/etc/ssh';

/** What ~/.ssh/config and the system's ssh_config say about one destination. As in OpenSSH, the first value wins. */
export class HostConfig {
  readonly home: string;
  readonly #directives: Directive[] = [];
  #wantsFinalPass = false;
  #isFinalPass = false;

  private constructor(
    private readonly destination: Destination,
    private readonly variables: Record<string, string>,
  ) {
    this.home = variables.HOME || homedir();
  }

  static async load(destination: Destination, variables: Record<string, string>): Promise<HostConfig> {
    const config = new HostConfig(destination, variables);
    await config.#pass();
    config.#isFinalPass = true;
    if (config.#wantsFinalPass) await config.#pass();
    return config;
  }

  /** The first line with any of these keywords. */
  first(...keywords: string[]): Directive | undefined {
    return this.#directives.find(({ keyword }) => keywords.includes(keyword));
  }

  all(keyword: string): Directive[] {
    return this.#directives.filter((directive) => directive.keyword === keyword);
  }

  word(keyword: string): string | undefined {
    return this.first(keyword)?.words[0];
  }

  /** A count, or a time such as `90` or `1m30s` in seconds. */
  number(keyword: string): number | undefined {
    const directive = this.first(keyword);
    const [word = 'none'] = directive?.words ?? [];
    if (!directive || word === 'none') return undefined;
    if (!/^\d[\dsmh]*$/i.test(word)) throw badConfig(directive.place, `${word} is not a number`);
    const parts = [...word.toLowerCase().matchAll(/(\d+)([smh]?)/g)];
    return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * ({ m: 60, h: 3600 }[unit] ?? 1), 0);
  }

  get host(): string {
    const { host } = this.destination;
    return (this.word('hostname')?.replace(/%[h%]/g, (token) => (token === '%h' ? host : '%')) ?? host).toLowerCase();
  }

  get user(): string {
    return this.destination.user ?? this.word('user') ?? this.#localUser;
  }

  get port(): number {
    const directive = this.first('port');
    const port = this.destination.port ?? Number(directive?.words[0] ?? 22);
    if (directive && !isPort(port)) throw badConfig(directive.place, `${directive.words[0]} is not a port`);
    return port;
  }

  /** Fills in `%h` and its like. */
  expand(text: string, place: string): string {
    const { host, port, user, home } = this;
    const tokens: Record<string, string> = {
      '%': '%',
      h: host,
      p: String(port),
      r: user,
      n: this.destination.host,
      d: home,
      u: this.#localUser,
      k: this.word('hostkeyalias') ?? this.destination.host,
      i: String(process.getuid?.()),
      l: hostname(),
      L: hostname().replace(/\..*/, ''),
      C: createHash('sha1').update(`${hostname()}${host}${port}${user}`).digest('hex'),
    };
    return text.replace(/%(.?)/g, (token, letter: string) => {
      if (tokens[letter] === undefined) throw badConfig(place, `${token} is not a known token`);
      return tokens[letter];
    });
  }

  path(word: string, place: string, folder = this.home): string {
    const filled = this.expand(word, place).replace(/\$\{(\w+)\}/g, (all, name: string) => this.variables[name] ?? all);
    return /^~(\/|$)/.test(filled) ? join(this.home, filled.slice(1)) : resolve(folder, filled);
  }

  get #localUser(): string {
    return this.variables.USER || userInfo().username;
  }

  async #pass(): Promise<void> {
    await this.#take(join(this.home, '.ssh', 'config'), join(this.home, '.ssh'), 0);
    await this.#take(join(SYSTEM_FOLDER, 'ssh_config'), SYSTEM_FOLDER, 0);
  }

  async #take(file: string, folder: string, depth: number): Promise<void> {
    let applies = true;
    for (const directive of readDirectives(file)) {
      const { keyword, words, place } = directive;
      if (keyword === 'host') applies = matchesPatterns(words, this.#isFinalPass ? this.host : this.destination.host);
      else if (keyword === 'match') applies = await this.#matches(directive);
      else if (applies && keyword !== 'include') this.#directives.push(directive);
      else if (applies) {
        if (depth === MAX_INCLUDE_DEPTH) throw badConfig(place, 'the files include each other without end');
        const files = words.flatMap((word) => expandPath(this.path(word, place, folder)));
        for (const included of files) await this.#take(included, folder, depth + 1);
      }
    }
  }

  async #matches({ words, place }: Directive): Promise<boolean> {
    const rest = words.flatMap((word) => /^(!?[a-z]+)=(.*)$/is.exec(word)?.slice(1) ?? word);
    this.#wantsFinalPass ||= rest.some((word) => /^final$/i.test(word));
    for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
      const criterion = word.replace(/^!/, '').toLowerCase();
      const argument = ['all', 'final', 'canonical'].includes(criterion) ? '' : rest.shift();
      if (argument === undefined) throw badConfig(place, `Match ${word} has no value`);
      if ((await this.#holds(criterion, argument, place)) === word.startsWith('!')) return false;
    }
    return true;
  }

  async #holds(criterion: string, argument: string, place: string): Promise<boolean> {
    const among = (text: string) => matchesPatterns(argument.split(','), text);
    const amongHosts = (text: string) => matchesPatterns(argument.toLowerCase().split(','), text.toLowerCase());
    if (criterion === 'final' || criterion === 'canonical') return this.#isFinalPass;
    if (criterion === 'host') return amongHosts(this.host);
    if (criterion === 'originalhost') return amongHosts(this.destination.host);
    if (criterion === 'user') return among(this.user);
    if (criterion === 'localuser') return among(this.#localUser);
    if (criterion === 'tagged') return among(this.word('tag') ?? '');
    if (criterion !== 'exec') return criterion === 'all';
    const command = { argv: ['/bin/sh', '-c', this.expand(argument, place)], timeoutMs: MATCH_EXEC_MS };
    return (await runCommand(hostWith(this.variables), command)).code === 0;
  }
}
