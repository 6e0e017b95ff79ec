import type { Failure } from '../../platform/failure.ts';
import type { JsonObject } from '../../platform/json.ts';
import { toolResult } from '../tool-result.ts';

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;

/** Most clients put a request's id last. This is how long the rest of one that is over a limit is searched for it. */
export const ID_SEARCH_MS = 2000;

export function requestIdOf({ id }: JsonObject): string | number | null {
  return typeof id === 'string' || typeof id === 'number' ? id : null;
}

/** The JSON-RPC error for a request that cannot be served. */
export function errorReply(heading: JsonObject, code: number, failure: Failure): JsonObject {
  return { jsonrpc: '2.0', id: requestIdOf(heading), error: { code, message: failure.advice, data: failure.toJSON() } };
}

/** The answer to an MCP request that is over a limit. A tool's call fails as any does, so that a model reads why. */
export async function refusalReply(heading: JsonObject, refusal: Failure): Promise<JsonObject> {
  const id = requestIdOf(heading);
  if (id === null || heading.method !== 'tools/call') return errorReply(heading, INVALID_REQUEST, refusal);
  return { jsonrpc: '2.0', id, result: await toolResult('', Promise.reject(refusal)) };
}
