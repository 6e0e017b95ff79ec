const registries = {
  npm: ['registry.npmjs.org', 'registry.yarnpkg.com', 'repo.yarnpkg.com', 'nodejs.org', 'jsr.io', 'npm.jsr.io'],
  pypi: ['pypi.org', 'files.pythonhosted.org'],
  crates: ['crates.io', 'index.crates.io', 'static.crates.io', 'static.rust-lang.org'],
  go: ['proxy.golang.org', 'sum.golang.org'],
  maven: ['repo.maven.apache.org', 'repo1.maven.org', 'plugins.gradle.org', 'plugins-artifacts.gradle.org'],
  rubygems: ['rubygems.org', 'index.rubygems.org'],
  nuget: ['api.nuget.org', 'globalcdn.nuget.org'],
  packagist: ['packagist.org', 'repo.packagist.org'],
  apt: ['deb.debian.org', 'security.debian.org', 'archive.ubuntu.com', 'security.ubuntu.com', 'ports.ubuntu.com'],
};

const gitHosts = {
  github: ['github.com', 'api.github.com', 'codeload.github.com', '*.githubusercontent.com'],
  gitlab: ['gitlab.com'],
  bitbucket: ['bitbucket.org', 'api.bitbucket.org'],
};

/** Words that stand for several entries of an allowlist. */
export const networkPresets = new Map<string, string[]>(
  Object.entries({
    packages: Object.values(registries).flat(),
    ...registries,
    git: Object.values(gitHosts).flat(),
    ...gitHosts,
  }),
);

/** What `allowlist` admits when nothing is listed. */
export const DEFAULT_ENTRIES = ['packages'];
