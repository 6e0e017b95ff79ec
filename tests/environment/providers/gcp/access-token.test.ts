import { afterAll, expect, test } from 'vitest';
import { accessToken } from '../../../../src/environment/providers/gcp/google/access-token.ts';
import { Cloud } from './stand-in/cloud.ts';
import { OWNER_TOKEN, startWebServices } from './stand-in/web-services.ts';

const web = await startWebServices(new Cloud());
afterAll(() => web.close());

const tokenFor = (key) => accessToken({ GOOGLE_CREDENTIALS: JSON.stringify(key) });

test("a service account's key is exchanged for a token at the key's own endpoint", async () => {
  expect(await tokenFor(web.accountCredential)).toBe(OWNER_TOKEN);
  expect(web.claims).toContainEqual(
    expect.objectContaining({
      iss: 'owner@test',
      aud: `${web.url}/token`,
      scope: 'https://www.googleapis.com/auth/cloud-platform',
    }),
  );
});

test("each user's refresh token gives that user's token, which is used again", async () => {
  const tokens = [];
  for (const name of ['ann', 'ben', 'ann']) tokens.push(await tokenFor(web.userCredential(`${name}@test`)));
  expect(tokens).toEqual(['token-of-ann@test', 'token-of-ben@test', 'token-of-ann@test']);
  expect(web.refreshed.filter((email) => email === 'ann@test')).toHaveLength(1);
});

test.each([
  ['Token has been expired or revoked', { ...web.userCredential('ann@test'), refresh_token: 'revoked' }],
  ['they hold no refresh token', { ...web.userCredential('ann@test'), refresh_token: undefined }],
  ["the service account's private key cannot be read", { ...web.accountCredential, private_key: 'nonsense' }],
  ["the service account's private key cannot be read", { ...web.accountCredential, private_key: undefined }],
])('credentials that do not work are refused with the reason: %s', async (reason, key) => {
  await expect(tokenFor(key)).rejects.toMatchObject({
    code: 'missing_credential',
    message: `The Google credentials do not work: ${reason}.`,
  });
});

test('a token service that does not answer is not taken for a refusal', async () => {
  const gone = await startWebServices(new Cloud());
  gone.close();
  for (const key of [gone.accountCredential, gone.userCredential('ann@test')])
    await expect(tokenFor(key)).rejects.toMatchObject({ code: 'unreachable' });
});
