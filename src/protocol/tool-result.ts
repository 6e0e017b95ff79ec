import { toFailure } from '../platform/failure.ts';
import type { JsonObject } from '../platform/json.ts';

export type ToolResult = {
  content: { type: 'text'; text: string }[];
  structuredContent?: JsonObject;
  isError?: true;
};

/** An operation's result, or its failure, as an MCP tool result. */
export async function toolResult(name: string, call: Promise<JsonObject>): Promise<ToolResult> {
  try {
    const result = await call;
    // Programs written for tmux-claude-mcp-server parse the text of `list` as a bare array.
    return { content: asContent(name === 'list' ? result.instances : result), structuredContent: result };
  } catch (error) {
    // No structured content here: clients check it against the tool's output schema, even on an error.
    const failure = toFailure(error);
    // The VM tools of tmux-claude-mcp-server say `success` and `error` also when they fail.
    const legacy = name.startsWith('vm_') && { success: false, error: failure.advice };
    return { content: asContent({ ...failure.toJSON(), ...legacy }), isError: true };
  }
}

function asContent(value: unknown): ToolResult['content'] {
  return [{ type: 'text', text: JSON.stringify(value) }];
}
