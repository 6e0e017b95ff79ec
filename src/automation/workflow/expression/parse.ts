import arrow from '@jsep-plugin/arrow';
import object from '@jsep-plugin/object';
import regexLiteral from '@jsep-plugin/regex';
import jsep from 'jsep';
import { isObject } from '../../../platform/json.ts';
import { LIMITS } from '../limits.ts';

export type Node =
  | { type: 'Literal'; value: unknown }
  | { type: 'Identifier'; name: string }
  | { type: 'ArrayExpression'; elements: (Node | null)[] }
  | { type: 'ObjectExpression'; properties: { computed: boolean; key: Node; value: Node }[] }
  | { type: 'MemberExpression'; computed: boolean; object: Node; property: Node }
  | { type: 'CallExpression'; callee: Node; arguments: Node[] }
  | { type: 'UnaryExpression'; operator: string; argument: Node }
  | { type: 'BinaryExpression'; operator: string; left: Node; right: Node }
  | { type: 'ConditionalExpression'; test: Node; consequent: Node; alternate: Node }
  | { type: 'ArrowFunctionExpression'; params: Node[] | null; body: Node };

export interface Expression {
  tree: Node;
  /** The variables and helpers that it uses. */
  names: string[];
}

const COMPARISON = 7;

jsep.plugins.register(...([arrow, object, regexLiteral] as unknown as jsep.IPlugin[]));
for (const operator of ['|', '&', '^', '<<', '>>', '>>>']) jsep.removeBinaryOp(operator);
jsep.removeUnaryOp('~');
jsep.addBinaryOp('or', 1);
jsep.addBinaryOp('and', 2);
jsep.addBinaryOp('contains', COMPARISON);
jsep.addBinaryOp('in', COMPARISON);
for (const operator of ['not', 'typeof', 'new']) jsep.addUnaryOp(operator);
jsep.addLiteral('undefined', undefined);

/** Throws an error that says what is wrong. */
export function parseExpression(source: string): Expression {
  if (source.length > LIMITS.expressionCharacters)
    throw new Error(`it is over the limit of ${LIMITS.expressionCharacters} characters`);
  // Each `?:` is a level too.
  const branches = source.match(/\?[^:?]*:/g)?.length ?? 0;
  if (Math.max(branches, bracketDepth(source)) > LIMITS.nesting)
    throw new Error(`it is nested over ${LIMITS.nesting} deep`);
  const tree = loosenNot(jsep(source) as unknown as Node);
  return { tree, names: [...new Set(namesIn(tree, []))] };
}

function bracketDepth(source: string): number {
  let [depth, deepest] = [0, 0];
  for (const [bracket] of source.matchAll(/[()[\]{}]/g)) {
    depth += '([{'.includes(bracket) ? 1 : -1;
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}

/** `not a contains b` means `not (a contains b)`, as it does in the languages that have the word. */
function loosenNot(node: Node): Node {
  if (node.type === 'Literal') return node;
  const inside = (part: unknown): unknown =>
    Array.isArray(part) ? part.map(inside) : isObject(part) ? loosenNot(part as Node) : part;
  if (node.type !== 'BinaryExpression')
    return Object.fromEntries(Object.entries(node).map(([key, part]) => [key, inside(part)])) as Node;
  const [left, right] = [loosenNot(node.left), loosenNot(node.right)];
  const isLogical = (jsep.binary_ops[node.operator] ?? 0) <= 2;
  if (isLogical || left.type !== 'UnaryExpression' || left.operator !== 'not') return { ...node, left, right };
  return { ...left, argument: { ...node, left: left.argument, right } };
}

/** Also refuses whatever jsep parses and we do not evaluate. */
function namesIn(node: Node | null | undefined, bound: string[]): string[] {
  const all = (...nodes: (Node | null)[]) => nodes.flatMap((each) => (each === null ? [] : namesIn(each, bound)));
  switch (node?.type) {
    case 'Literal':
      return [];
    case 'Identifier':
      return bound.includes(node.name) ? [] : [node.name];
    case 'ArrayExpression':
      return all(...node.elements);
    case 'ObjectExpression':
      return node.properties.flatMap(({ computed, key, value }) => all(computed ? key : null, value));
    case 'MemberExpression':
      return all(node.object, node.computed ? node.property : null);
    case 'CallExpression':
      return all(node.callee, ...node.arguments);
    case 'UnaryExpression':
      return all(node.argument);
    case 'BinaryExpression':
      return all(node.left, node.right);
    case 'ConditionalExpression':
      return all(node.test, node.consequent, node.alternate);
    case 'ArrowFunctionExpression':
      return namesIn(node.body, [...bound, ...parameterNames(node.params)]);
    default:
      throw new Error('it is not one expression');
  }
}

export function parameterNames(params: Node[] | null): string[] {
  return (params ?? []).map((param) => {
    if (param.type !== 'Identifier') throw new Error('a parameter must be a name');
    return param.name;
  });
}
