import { createHash } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// What a cloud image has and a container image lacks: sshd, with no host keys yet, and a way to power off.
const AS_ON_A_VM = `USER root
RUN apt-get -qq -o Acquire::Check-Valid-Until=false update \\
  && DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends openssh-server \\
  && rm -f /etc/ssh/ssh_host_* \\
  && printf '#!/bin/sh\\nkill -TERM 1\\n' >/usr/local/sbin/poweroff && chmod +x /usr/local/sbin/poweroff
WORKDIR /
`;

/** The images that stand-in VMs boot from. */
export async function ensureVmImages(product, engine, baseImage) {
  const [TEST_FRESH_VM_IMAGE, TEST_PREPARED_VM_IMAGE] = await Promise.all(
    [baseImage, product.devImageTag()].map((from) => derive(product, engine, from)),
  );
  return { TEST_FRESH_VM_IMAGE, TEST_PREPARED_VM_IMAGE };
}

async function derive({ hasImage, followJob }, engine, from) {
  const dockerfile = `FROM ${(await engine.docker.getImage(from).inspect()).Id}\n${AS_ON_A_VM}`;
  const tag = `tmux-claude-test-vm:${createHash('sha256').update(dockerfile).digest('hex').slice(0, 12)}`;
  if (await hasImage(engine, tag)) return tag;
  console.error(`Making the VM image ${tag}`);
  const context = await mkdtemp(join(tmpdir(), 'tmux-claude-vm-'));
  try {
    await writeFile(join(context, 'Dockerfile'), dockerfile);
    const options = { t: tag, forcerm: true, networkmode: 'host' };
    const start = () => engine.docker.buildImage({ context, src: ['Dockerfile'] }, options);
    const failure = await followJob(engine, start, () => {});
    if (failure !== undefined) throw new Error(`the VM image could not be built:\n${failure}`);
    return tag;
  } finally {
    await rm(context, { recursive: true, force: true });
  }
}
