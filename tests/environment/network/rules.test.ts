import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isModelCall, modelUrls, QUIET, withStandIns } from '../../../src/claude/model-access.ts';
import { refusalByAddress, refusalByName } from '../../../src/environment/network/admission.ts';
import { localPortsFor } from '../../../src/environment/network/forwards.ts';
import { proxyFor, readHostProxy } from '../../../src/environment/network/host-proxy.ts';
import {
  newPolicy,
  requirePolicy,
  requireReachableModel,
  withoutEntries,
} from '../../../src/environment/network/policy.ts';
import { RefusalQuota, WINDOW_MS } from '../../../src/environment/network/refusals.ts';
import { addressValue, kindOf } from '../../../src/protocol/addresses.ts';
import { networkEntries, spellEntries } from '../../../src/protocol/network.ts';
import { networkPresets } from '../../../src/protocol/network-presets.ts';
import { parseDestination, parseRule, rulesOf } from '../../../src/protocol/network-rules.ts';
import { proxyAuthorization } from '../../../src/protocol/proxy-settings.ts';

// Pure functions only: no address or name in this file is ever looked up or dialled.

const seeded = { seed: 8, numRuns: 300 };
const kind = (address) => kindOf(addressValue(address));

function judge(entries, authority, addresses = ['8.8.8.8'], more = {}) {
  const admission = { rules: rulesOf(entries), models: [], own: [], ...more };
  const destination = parseDestination(authority);
  return refusalByName(admission, destination) ?? refusalByAddress(admission, destination, addresses);
}
const verdict = (...given) => judge(...given)?.reason ?? 'admitted';

describe('addresses', () => {
  test.each([
    ['loopback', '127.0.0.1 127.255.255.255 ::1 0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::ffff:7f00:1 64:ff9b::7f00:1'],
    ['link-local', '169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::1 febf::1'],
    ['private', '10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.100.100.200 168.63.129.16 fd00:ec2::254'],
    ['reserved', '0.0.0.0 :: ::7f00:1 192.0.0.192 224.0.0.1 255.255.255.255 ff02::1 fec0::1 2002:7f00:1:: 2001::1'],
    ['public', '8.8.8.8 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 2606:4700::1 64:ff9b::808:808'],
  ])('%s', (expected, addresses) => {
    expect(addresses.split(' ').filter((address) => kind(address) !== expected)).toEqual([]);
  });

  test('an IPv4 address is of one kind however it is wrapped', () => {
    const same = (v4) => void expect([kind(`::ffff:${v4}`), kind(`64:ff9b::${v4}`)]).toEqual([kind(v4), kind(v4)]);
    fc.assert(fc.property(fc.ipV4(), same), seeded);
    fc.assert(
      fc.property(fc.ipV6(), (v6) => addressValue(v6) < 2n ** 128n),
      seeded,
    );
  });

  test('a destination has one spelling', () => {
    const hosts = ['0x7f.1:80', '2130706433:80', 'Example.COM.:443', 'bücher.example:443', '[::FFFF:10.0.0.1]:80'];
    expect(hosts.map((each) => parseDestination(each).host).join(' ')).toBe(
      '127.0.0.1 127.0.0.1 example.com xn--bcher-kva.example ::ffff:a00:1',
    );
    const malformed = ['a.example', 'a.example:0', 'a.example:65536', 'a@b.example:80', 'a/b:80', 'a b:80', ':80'];
    expect([...malformed, '[fe80::1%eth0]:80', 'a$(id).example:80', 'a\u001b:80'].filter(parseDestination)).toEqual([]);
  });
});

describe('entries', () => {
  test('are refused with the reason', () => {
    const problem = (entry) => networkEntries.safeParse([entry]).error?.issues[0].message;
    expect(problem('https://example.com')).toContain('not a URL');
    expect(problem('nmp')).toContain('is no preset (packages, npm');
    expect(problem('*.com')).toContain('top-level domain');
    expect(problem('example.com:70000')).toContain('port from 1 to 65535');
    expect(problem('localhost:13128')).toContain('own proxy');
    for (const entry of ['localhost', '127.0.0.1', '::1']) expect(problem(entry)).toContain('needs a port');
    for (const entry of ['', '*', 'a.*.example', '010.0.0.1', '10.0.0.0/33', 'example.com/path', 'constructor']) {
      expect(problem(entry), entry).toBeDefined();
    }
  });

  test('have one spelling, which reads back as itself', () => {
    expect(spellEntries(['Example.com.', 'example.com', '[::1]:80', '127.0.0.1:80', 'FD00::/8', 'npm'])).toEqual([
      'example.com',
      'localhost:80',
      '[fd00::/8]',
      'npm',
    ]);
    const piece = fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6(), fc.constantFrom('*.', ':443', '/8', '[', ']', '.', 'É'));
    const stable = (pieces) => {
      const rule = parseRule(pieces.join(''));
      if (typeof rule !== 'string') expect(parseRule(rule.text)).toEqual(rule);
    };
    fc.assert(fc.property(fc.array(piece, { maxLength: 3 }), stable), seeded);
    for (const [name, hosts] of networkPresets) expect(rulesOf([name]).map(({ text }) => text)).toEqual(hosts);
  });

  test('can be taken out of a preset', () => {
    expect(withoutEntries(['git', 'pypi'], ['github', 'bitbucket'])).toEqual(['gitlab.com', 'pypi']);
    expect(() => withoutEntries(['*.example.com'], ['a.example.com'])).toThrow('is not on the allowlist');
  });
});

describe('a destination', () => {
  test.each([
    ['example.com', 'example.com:443', '8.8.8.8', 'admitted'],
    ['example.com', 'example.com:22', '8.8.8.8', 'unlisted'],
    ['example.com:22', 'example.com:443', '8.8.8.8', 'unlisted'],
    ['example.com', 'www.example.com:443', '8.8.8.8', 'unlisted'],
    ['example.com', '8.8.8.8:443', '8.8.8.8', 'unlisted'],
    ['*.example.com', 'a.b.example.com:80', '8.8.8.8', 'admitted'],
    ['*.example.com', 'example.com:443', '8.8.8.8', 'unlisted'],
    ['*.example.com', 'badexample.com:443', '8.8.8.8', 'unlisted'],
    ['*.example.com', 'a.example.com.other.example:443', '8.8.8.8', 'unlisted'],
    ['example.com', 'example.com:80', '169.254.169.254', 'address'],
    ['example.com', 'example.com:443', '8.8.8.8 10.0.0.1', 'address'],
    ['example.com', 'example.com:443', '::ffff:127.0.0.1', 'address'],
    ['example.com', 'example.com:443', 'fe80::1%eth0', 'address'],
    ['example.com 10.0.0.0/8', 'example.com:443', '10.1.2.3', 'admitted'],
    ['example.com 10.1.2.3:8080', 'example.com:443', '10.1.2.3', 'address'],
    ['10.0.0.0/8', 'example.com:443', '10.1.2.3', 'unlisted'],
    ['0.0.0.0/0', '8.8.8.8:80', '8.8.8.8', 'admitted'],
    ['0.0.0.0/0 ::/0', '169.254.169.254:80', '169.254.169.254', 'unlisted'],
    ['localhost:4873', '[::1]:4873', '::1', 'admitted'],
    ['localhost:4873', 'localhost:4874', '127.0.0.1', 'unlisted'],
    ['localhost:4873', '127.0.0.2:4873', '127.0.0.2', 'unlisted'],
  ])('with %s listed, %s at %s is %s', (entries, authority, addresses, expected) => {
    expect(verdict(entries.split(' '), authority, addresses.split(' '))).toBe(expected);
  });

  test("is admitted anywhere if it is the model's, and not at the host's own public address", () => {
    const models = [{ host: 'llm.example', port: 443 }];
    expect(verdict([], 'llm.example:443', ['10.0.0.1'], { models })).toBe('admitted');
    expect(verdict([], 'llm.example:22', ['10.0.0.1'], { models })).toBe('unlisted');
    expect(verdict(['example.com'], 'example.com:443', ['2606:4700::1'], { own: ['2606:4700:0::1'] })).toBe('address');
  });

  test('is admitted by the entries that its refusals name', () => {
    const port = fc.oneof(fc.constant(443), fc.integer({ min: 1, max: 65_535 }));
    const follows = (host, port, address) => {
      const entries = [];
      for (const _step of ['name', 'address'])
        entries.push(judge(entries, `${host}:${port}`, [address])?.entry ?? 'npm');
      expect(verdict(entries, `${host}:${port}`, [address])).toBe('admitted');
    };
    fc.assert(fc.property(fc.domain(), port, fc.oneof(fc.ipV4(), fc.ipV6()), follows), seeded);
  });
});

test('an environment that exists is never looser than what was asked for', () => {
  const allowlist = newPolicy({ network: 'allowlist' }, {});
  expect(allowlist).toEqual({ mode: 'allowlist', allow: ['packages'] });
  expect(() => requirePolicy('box', undefined, { network: 'allowlist' }, {})).toThrow('cannot become allowlist');
  expect(() => requirePolicy('box', allowlist, { network: 'none' }, {})).toThrow('cannot become none');
  expect(() => requirePolicy('box', allowlist, { network: 'open' }, { network: 'open' })).toThrow('cannot become open');
  expect(() => requirePolicy('box', allowlist, {}, { networkAllow: ['git'] })).toThrow('lacks git');
  expect(() => requirePolicy('box', allowlist, { network: 'open' }, {})).not.toThrow();
});

test("a policy is refused for a model that takes a VM's identity, which only its metadata server gives", () => {
  const vertex = { CLAUDE_CODE_USE_VERTEX: '1' };
  expect(() => requireReachableModel({ mode: 'none', allow: [] }, vertex)).toThrow("VM's own identity");
  expect(() => requireReachableModel(undefined, vertex)).not.toThrow();
});

test("a forward takes the dashboard's port only if the operator names it", () => {
  expect(localPortsFor({ environment: 'box', port: 3000 })).toEqual([3000, 0]);
  expect(localPortsFor({ environment: 'box', port: 7420 })).toEqual([0]);
  expect(localPortsFor({ environment: 'box', port: 3000, localPort: 7420 })).toEqual([7420]);
});

test('a refusal is told once in a window', () => {
  const quota = new RefusalQuota();
  const times = [0, 1, WINDOW_MS - 1, WINDOW_MS];
  expect(times.map((now) => quota.take('a.example:443', now))).toEqual(['tell', 'drop', 'drop', 'tell']);
});

test("the host's proxy is used, except where NO_PROXY says and for loopback", () => {
  const NO_PROXY = 'a.example, .b.example *.c.example,d.example:8443,10.0.0.0/8,[fd00::1]:443';
  const proxy = readHostProxy({ https_proxy: 'me:p%40ss@proxy.example:3128', HTTPS_PROXY: 'http://other', NO_PROXY });
  const via = (authority) => proxyFor(proxy, 'https', parseDestination(authority));
  const direct =
    'a.example:1 x.a.example:1 b.example:1 x.c.example:1 d.example:8443 10.2.3.4:1 [fd00::1]:443 localhost:1';
  expect(direct.split(' ').filter(via)).toEqual([]);
  expect(['xa.example:1', 'd.example:443', '11.0.0.1:1'].map((each) => via(each).host)).toEqual(
    Array(3).fill('proxy.example:3128'),
  );
  expect(proxyAuthorization(via('e.example:443'))).toEqual({ 'proxy-authorization': `Basic ${btoa('me:p@ss')}` });
  expect(proxyFor(proxy, 'http', parseDestination('e.example:80'))).toBeUndefined();
  expect(() => readHostProxy({ HTTPS_PROXY: 'socks5://me:secret@proxy.example' })).toThrow(
    /^HTTPS_PROXY is not an http/,
  );
});

describe("the model's API", () => {
  test('takes the key for messages and models only', () => {
    expect(['/v1/messages?beta=true', '/v1/messages/count_tokens'].every((path) => isModelCall('POST', path))).toBe(
      true,
    );
    const others = ['/v1/files', '/v1/messages/batches', '/v1/messages/../files', '//a.example/v1/messages'];
    expect([...others, 'http://a.example/v1/messages'].filter((path) => isModelCall('POST', path))).toEqual([]);
    expect(['/v1/models', '/v1/models/a-4.1', '/v1/models/..'].map((path) => isModelCall('GET', path))).toEqual([
      true,
      true,
      false,
    ]);
  });

  test('has a stand-in for each secret, and no other secret goes in', () => {
    const given = {
      ANTHROPIC_API_KEY: 'one',
      CLAUDE_CODE_OAUTH_TOKEN: 'two',
      ANTHROPIC_ADMIN_KEY: 'three',
      COPY: 'one',
    };
    expect(withStandIns({ ...given, ANTHROPIC_MODEL: 'opus' }, (name) => `for ${name}`)).toEqual({
      ANTHROPIC_API_KEY: 'for ANTHROPIC_API_KEY',
      CLAUDE_CODE_OAUTH_TOKEN: 'for CLAUDE_CODE_OAUTH_TOKEN',
      ANTHROPIC_MODEL: 'opus',
      ANTHROPIC_BASE_URL: 'http://127.0.0.1',
      ...QUIET,
    });
  });

  test("at a cloud is that cloud's endpoint, and its credentials go in", () => {
    const bedrock = { CLAUDE_CODE_USE_BEDROCK: '1', AWS_REGION: 'eu-west-1', AWS_SECRET_ACCESS_KEY: 'signs' };
    expect(modelUrls(bedrock)).toContain('https://bedrock-runtime.eu-west-1.amazonaws.com');
    const inside = withStandIns({ ...bedrock, ANTHROPIC_API_KEY: 'unused' }, () => 'stand-in');
    expect(inside).toEqual({ ...bedrock, ...QUIET });
    expect(modelUrls({ CLAUDE_CODE_USE_VERTEX: '1', CLOUD_ML_REGION: 'global' })[0]).toBe(
      'https://aiplatform.googleapis.com',
    );
  });
});
