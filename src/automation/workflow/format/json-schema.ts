import * as z from 'zod';
import type { JsonObject } from '../../../platform/json.ts';
import { actions, aliases } from '../actions/table.ts';
import { fileSchema, inputSchema, settingsSchema, stageSchema, stepSchema } from './schema.ts';

const ACTION_LIST = { type: 'array', items: { $ref: '#/definitions/action' } };

/** For editors, made from the same definitions that read a file. */
export function workflowJsonSchema(): JsonObject {
  const named = Object.entries(actions).map(([name, action]) => ({
    names: [name, ...Object.keys(aliases).filter((alias) => aliases[alias] === name)],
    description: action.description,
    schema: objectOf(action.input, action.lists),
  }));
  const file = objectOf(fileSchema);
  const common = objectOf(stepSchema).properties;
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'A tmux-claude workflow',
    ...file,
    properties: {
      ...file.properties,
      version: { type: ['string', 'number'] },
      settings: objectOf(settingsSchema),
      inputs: { type: 'object', additionalProperties: { anyOf: [objectOf(inputSchema), { not: { type: 'object' } }] } },
      stages: { type: 'array', items: objectOf(stageSchema, ['on_success', 'on_timeout', 'on_failure']) },
      workflow: ACTION_LIST,
    },
    definitions: {
      action: {
        type: 'object',
        properties: {
          action: { anyOf: named.map(({ names, description }) => ({ enum: names, description })) },
          ...common,
        },
        anyOf: [{ required: ['action'] }, { minProperties: 1, maxProperties: 1 }],
        allOf: named.map(({ names, schema }) => ({
          if: { required: ['action'], properties: { action: { enum: names } } },
          // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
          then: schema,
        })),
      },
      filledIn: { type: 'string', pattern: '\\$\\{|\\{\\{|^[+-]?[0-9.]+$|^(true|false)$' },
    },
  };
}

function objectOf(schema: z.ZodObject, lists: readonly string[] = []) {
  const { properties = {}, required } = z.toJSONSchema(schema, { io: 'input', target: 'draft-7' });
  const loosened = Object.entries(properties).map(([key, given]) => {
    if (lists.includes(key)) return [key, ACTION_LIST];
    const { description, pattern: _needsUnicodeFlag, format: _mayHavePlaceholders, ...property } = given as JsonObject;
    if (property.type === undefined) return [key, { description, ...property }];
    if (property.type === 'string' && !property.enum)
      return [key, { description, ...property, type: ['string', 'number', 'boolean'] }];
    return [key, { description, anyOf: [property, { $ref: '#/definitions/filledIn' }] }];
  });
  return { type: 'object', properties: Object.fromEntries(loosened), required };
}
