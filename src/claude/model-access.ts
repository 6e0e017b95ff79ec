import { credentialVariable, HEADER_SECRETS, type Variables } from './variables.ts';

/** Telemetry, update checks and the plugin marketplace would only be refused, and fill the record of refusals. */
export const QUIET = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
};

const DEFAULT_BASE_URL = 'https://api.anthropic.com';
const LOOKS_SECRET = /^ANTHROPIC_(\w+_)?(KEY|TOKEN|SECRET|PASSWORD)$/;
const MODEL_CALL = /^(POST \/v1\/messages(\/count_tokens)?|GET \/v1\/models(\/\w[\w.:@-]*)?)(\?[\w=&.,%-]*)?$/;

/** Whether the model is at Bedrock, Vertex or Foundry, whose credentials Claude Code must hold itself. */
export function usesCloud(variables: Variables): boolean {
  return credentialVariable(variables)?.startsWith('CLAUDE_CODE_USE_') ?? false;
}

export function baseUrl(variables: Variables): string {
  return variables.ANTHROPIC_BASE_URL ?? DEFAULT_BASE_URL;
}

/** Where Claude Code must be able to go in order to reach its model. */
export function modelUrls(variables: Variables): string[] {
  switch (credentialVariable(variables)) {
    case 'CLAUDE_CODE_USE_BEDROCK': {
      const region = variables.AWS_REGION ?? variables.AWS_DEFAULT_REGION ?? 'us-east-1';
      const regions = [region, variables.ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION ?? region];
      const own = regions.flatMap((each) => [`bedrock-runtime.${each}`, `bedrock.${each}`]);
      return given(variables.ANTHROPIC_BEDROCK_BASE_URL) ?? own.map((host) => `https://${host}.amazonaws.com`);
    }
    case 'CLAUDE_CODE_USE_VERTEX': {
      const perModel = Object.entries(variables).flatMap(([name, value]) =>
        /^VERTEX_REGION_/.test(name) ? value : [],
      );
      const own = [variables.CLOUD_ML_REGION ?? 'us-east5', ...perModel].map(
        (region) => `https://${region === 'global' ? '' : `${region}-`}aiplatform.googleapis.com`,
      );
      return [...(given(variables.ANTHROPIC_VERTEX_BASE_URL) ?? own), 'https://oauth2.googleapis.com'];
    }
    case 'CLAUDE_CODE_USE_FOUNDRY': {
      const resource = variables.ANTHROPIC_FOUNDRY_RESOURCE;
      return (
        given(variables.ANTHROPIC_FOUNDRY_BASE_URL ?? (resource && `https://${resource}.services.ai.azure.com`)) ?? []
      );
    }
    default:
      return [baseUrl(variables)];
  }
}

/** The calls that a conversation needs. The same key could also upload files or, as a login, make further keys. */
export function isModelCall(method: string, path: string): boolean {
  return MODEL_CALL.test(`${method} ${path}`);
}

/** The variables for a Claude Code that reaches its model through the hub, and holds `standIn` for each secret. */
export function withStandIns(variables: Variables, standIn: (name: string) => string): Variables {
  const secrets = HEADER_SECRETS.flatMap((name) => variables[name] ?? []);
  const isCloud = usesCloud(variables);
  const isWithheld = ([name, value]: [string, string]) =>
    secrets.includes(value) || (!isCloud && (LOOKS_SECRET.test(name) || name === 'ANTHROPIC_CUSTOM_HEADERS'));
  const kept = Object.fromEntries(Object.entries(variables).filter((variable) => !isWithheld(variable)));
  const quiet = { ...kept, ...QUIET };
  if (isCloud) return quiet;
  const standIns = HEADER_SECRETS.flatMap((name) => (variables[name] ? [[name, standIn(name)]] : []));
  // The relay adds the port that leads to the hub.
  return { ...quiet, ...Object.fromEntries(standIns), ANTHROPIC_BASE_URL: 'http://127.0.0.1' };
}

/** ANTHROPIC_CUSTOM_HEADERS has a `Name: value` on each line. */
export function customHeaders(variables: Variables): Record<string, string> {
  const lines = (variables.ANTHROPIC_CUSTOM_HEADERS ?? '').matchAll(/^[ \t]*([\w-]+)[ \t]*:(.*)$/gm);
  return Object.fromEntries([...lines].map(([, name = '', value = '']) => [name.toLowerCase(), value.trim()]));
}

function given(url: string | undefined): string[] | undefined {
  return url ? [url] : undefined;
}
