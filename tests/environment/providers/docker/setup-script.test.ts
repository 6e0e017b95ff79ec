import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { devImageTag } from '../../../../src/environment/providers/docker/image.ts';
import { openProcess } from '../../../../src/environment/providers/docker/process.ts';
import { packageFile } from '../../../../src/platform/files/package-root.ts';
import { dockerHost, imageSources } from '../../../bed/components.ts';
import { createAddress, engine, shell } from './fixture.ts';

const SETUP = 'bash /opt/tmux-claude/claude-dev-setup.sh';
const pinned = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')).devDependencies[
  '@anthropic-ai/claude-code'
];

/** Runs a script as root in the dev image, with no network. */
async function asRoot(script: string) {
  const container = await engine.docker.createContainer({
    Image: devImageTag(),
    User: 'root',
    Cmd: ['sleep', '600'],
    HostConfig: { NetworkMode: 'none' },
  });
  onTestFinished(() => container.remove({ force: true }));
  await container.start();
  const { stdin, stdout, exited } = await openProcess(engine, container, ['bash', '-ec', script]);
  stdin.end();
  return { stdout: await text(stdout), ...(await exited) };
}

it('pins the version of Claude Code that the tests use', () => {
  const script = readFileSync(packageFile('setup-scripts', 'claude-dev-setup.sh'), 'utf8');
  expect(/CLAUDE_CODE_VERSION=(\S+)/.exec(script)?.[1]).toBe(pinned);
});

describe.skipIf(!dockerHost)('the setup script', () => {
  it("gives the image's user the tools, a UTF-8 locale and the pinned Claude Code", async () => {
    const script = `for tool in tmux git node npm rg gcc make ps curl; do command -v $tool >/dev/null; done
      id -un; locale charmap; env -i HOME="$(mktemp -d)" "$(command -v claude)" --version`;
    expect(await shell(await createAddress(), script)).toBe(`claude\nUTF-8\n${pinned} (Claude Code)`);
  });

  it('changes nothing when run a second time', async () => {
    const bundle = imageSources.caBundle ? '/opt/tmux-claude/ca-bundle.pem' : '';
    const result = await asRoot(`touch /tmp/before
      ${SETUP} --npm-registry '${imageSources.npmRegistry ?? ''}' --ca-bundle '${bundle}'
      find / -xdev -cnewer /tmp/before ! -path /tmp ! -path /proc ! -path /sys ! -path /dev`);
    expect(result).toEqual({ code: 0, stdout: expect.stringMatching(/^Ready: [^\n]*\n$/), stderr: '' });
  });

  it('creates a user of another name, at a free uid', async () => {
    const { stdout } = await asRoot(`${SETUP} --user agent >/dev/null; stat -c %U /home/agent; id -u agent`);
    expect(stdout).toMatch(/^agent\n100[1-9]\n$/);
  });

  it('makes curl, git, apt, npm and node trust a CA bundle', async () => {
    const server = `require('https').createServer({ key: fs.readFileSync('key.pem'), cert: fs.readFileSync('ca.pem') },
      (request, response) => response.end(request.url.includes('refs') ? '' : '{}')).listen(8443, () => console.log())`;
    const result = await asRoot(`cd /tmp
      openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost 2>/dev/null
      read -r < <(exec node -e "${server}" 2>/dev/null)
      url=https://localhost:8443
      if curl -s $url; then exit 9; fi
      ${SETUP} --ca-bundle ca.pem --npm-registry $url
      /usr/lib/apt/apt-helper download-file $url/file /tmp/file
      su - claude -c "curl -sS $url && git ls-remote $url/repo && npm ping && node -e 'fetch(\\"$url\\")'"`);
    expect(result.code, result.stderr).toBe(0);
  });

  describe('where Node is too old', () => {
    const withMirror = (tamper: string) => `
      version=$(sed -n 's/^readonly NODE_VERSION=//p' /opt/tmux-claude/claude-dev-setup.sh)
      release=node-v$version-linux-$(node -p process.arch)
      mkdir -p /mirror/v$version/$release/{bin,lib/node_modules,include}; cd /mirror/v$version
      mv /usr/local/bin/node /mirror/node
      printf '#!/bin/sh\\nexec /mirror/node "$@"\\n' > $release/bin/node
      printf '#!/bin/sh\\necho v18.19.0\\n' > /usr/local/bin/node
      chmod +x $release/bin/node /usr/local/bin/node
      cp -r /usr/local/lib/node_modules/npm $release/lib/node_modules/; touch $release/include/node.h
      tar -c $release | gzip -1 > $release.tar.gz; sha256sum $release.tar.gz > SHASUMS256.txt
      ${tamper}
      ${SETUP} --node-mirror file:///mirror || true
      node --version`;

    it('installs a newer one', async () => {
      expect((await asRoot(withMirror('true'))).stdout).toMatch(/Installing Node.*\nReady.*\nv[2-9]\d\./);
    });

    it('refuses a download that fails its checksum', async () => {
      const { stdout, stderr } = await asRoot(withMirror('echo x >> $release.tar.gz'));
      expect(stderr).toContain('does not match its published checksum');
      expect(stdout).toContain('v18.19.0');
    });
  });

  it.each([
    ['--user root', 'must not be root'],
    ['--npm-registry https://me:secret@mirror.invalid/', 'holds credentials'],
    ['--ca-bundle /etc/passwd', 'holds no PEM certificate'],
    ['--user', 'needs a value'],
  ])('refuses %s', async (args, words) => {
    expect(await asRoot(`${SETUP} ${args}`)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(words) });
  });
});
