import { Command } from 'commander';
import { z } from 'zod';
import { addAllCommands } from '../../src/fronts/cli/all-commands.ts';
import { aliases, operations } from '../../src/hub/operations/table.ts';
import { failureCodes } from '../../src/platform/failure.ts';
import { layerSchema } from '../../src/state/settings/schema.ts';

export const jsonSchema = (schema) => z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });

/** Every command of the command line, with the words that lead to it. None is run. */
export function commands() {
  const program = new Command('tmux-claude');
  addAllCommands(program, {});
  const below = (parent, words) =>
    parent.commands
      .filter((command) => !command.name().startsWith('__'))
      .flatMap((command) => {
        const path = [...words, command.name()];
        return [{ command, name: path.join(' ') }, ...below(command, path)];
      });
  return below(program, []);
}

/** One line for each thing that a program can rely on, so that an addition changes no other line. */
export function promises() {
  const lines = [
    ...Object.entries(operations)
      .flatMap(([name, { input, output, group, callers = 'operator' }]) => [
        ...['operator', 'leads']
          .filter((caller) => callers.includes(caller))
          .map((caller) => `${name} serves ${caller}`),
        ...(group ? [`${name} is in ${group}`] : []),
        ...facts(`${name} takes `, jsonSchema(input), 'optional'),
        ...facts(`${name} gives `, jsonSchema(output), 'always'),
      ])
      .map((line) => `tool ${line}`),
    ...Object.entries(aliases).map(([alias, name]) => `tool ${alias} is ${name}`),
    ...commands().flatMap(({ command, name }) => flags(command).map((fact) => `command ${name} ${fact}`.trim())),
    ...facts('setting ', jsonSchema(layerSchema), 'optional'),
    ...failureCodes.map((code) => `error ${code}`),
  ];
  return [...new Set(lines)].sort();
}

/** What callers must supply. A new one of these breaks them, unless its tool or command is new too. */
export function demands() {
  return [
    ...Object.entries(operations).flatMap(([name, { input }]) =>
      (jsonSchema(input).required ?? []).map((key) => ({ owner: `tool ${name}`, line: `tool ${name} takes ${key}:` })),
    ),
    ...commands().flatMap(({ command, name }) =>
      [
        ...command.registeredArguments.flatMap(({ required }, index) => (required ? `argument ${index + 1}` : [])),
        ...command.options.flatMap(({ mandatory, long }) => (mandatory ? long : [])),
      ].map((what) => ({ owner: `command ${name}`, line: `command ${name} ${what}` })),
    ),
  ];
}

/** `kept` is the promise about presence: an argument stays `optional`, and a result's field is `always` there. */
function facts(path, schema, kept) {
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches) return branches.flatMap((branch) => facts(path, branch, kept));
  const isTop = path.endsWith(' ');
  const values = schema.enum ?? ('const' in schema ? [schema.const] : []);
  return [
    ...(isTop ? [] : [schema.type ?? 'anything'].flat().map((type) => `${path}: ${type}`)),
    ...values.map((value) => `${path}: ${JSON.stringify(value)}`),
    ...('default' in schema ? [`${path}: default ${JSON.stringify(schema.default)}`] : []),
    ...(schema.items ? facts(`${path}[]`, schema.items, kept) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, property]) => {
      const inner = isTop ? path + key : `${path}.${key}`;
      const presence = schema.required?.includes(key) ? 'always' : 'optional';
      return [...(presence === kept ? [`${inner}: ${kept}`] : []), ...facts(inner, property, kept)];
    }),
  ];
}

function flags(command) {
  return [
    '',
    ...command.aliases().map((alias) => `is also ${alias}`),
    ...command.registeredArguments.flatMap(({ required, variadic, argChoices = [] }, index) =>
      ['', ...(required ? [] : ['optional']), ...(variadic ? ['repeats'] : []), ...argChoices].map(
        (fact) => `argument ${index + 1} ${fact}`,
      ),
    ),
    ...command.options.flatMap(({ long, short, required, argChoices = [] }) =>
      [long, short]
        .filter(Boolean)
        .flatMap((flag) => [required ? `${flag} VALUE` : flag, ...argChoices.map((choice) => `${flag} ${choice}`)]),
    ),
  ];
}
