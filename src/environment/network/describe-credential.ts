import { usesCloud, withStandIns } from '../../claude/model-access.ts';
import { credentialVariable, type Variables } from '../../claude/variables.ts';

const CLOUDS: Record<string, string> = {
  CLAUDE_CODE_USE_BEDROCK: 'Bedrock',
  CLAUDE_CODE_USE_VERTEX: 'Vertex',
  CLAUDE_CODE_USE_FOUNDRY: 'Foundry',
};
const HOLDS_SECRET = /(^|_)(KEY|TOKEN|SECRET|PASSWORD|CUSTOM_HEADERS)(_|$)/;

/** The notice for a model's credential that a confined container gets in spite of its policy. Undefined if it gets none. */
export function exposedCredential(variables: Variables): string | undefined {
  if (!usesCloud(variables)) return undefined;
  const cloud = CLOUDS[credentialVariable(variables) ?? ''];
  const names = Object.keys(withStandIns(variables, () => '')).filter((name) => HOLDS_SECRET.test(name));
  const which = names.length > 0 ? names.sort().join(', ') : 'whichever you pass';
  return (
    `Your ${cloud} credential (${which}) enters the container, where agents can read it: Claude Code signs its own ` +
    `requests to ${cloud}. Give it no rights beyond the model.`
  );
}
