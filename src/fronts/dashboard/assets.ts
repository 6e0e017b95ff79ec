import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { extname } from 'node:path';
import { packageFile } from '../../platform/files/package-root.ts';

const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};

/** The page's files. They hold no secret. They are read once, so an upgrade underneath cannot mix two builds. */
export function loadAssets(): (path: string, response: ServerResponse) => boolean {
  const names = readdirSync(packageFile('dist', 'dashboard'));
  const files = new Map(names.map((name) => [name, readFileSync(packageFile('dist', 'dashboard', name), 'utf8')]));
  return (path, response) => {
    const name = path === '/' ? 'index.html' : path.slice(1);
    const content = files.get(name);
    if (content === undefined) return false;
    // xterm.js writes style sheets of its own, and needs this for them.
    const nonce = randomBytes(16).toString('base64');
    const policy = [
      "default-src 'none'",
      "script-src 'self'",
      `style-src 'self' 'nonce-${nonce}'`,
      "img-src 'self'",
      "connect-src 'self'",
      "base-uri 'none'",
      "form-action 'none'",
      "frame-ancestors 'none'",
      "require-trusted-types-for 'script'",
      "trusted-types 'none'",
    ];
    response.writeHead(200, {
      'content-type': `${TYPES[extname(name)] ?? 'text/plain'}; charset=utf-8`,
      'content-security-policy': policy.join('; '),
    });
    response.end(name === 'index.html' ? content.replace('%NONCE%', nonce) : content);
    return true;
  };
}
