import { type Budget, charged } from './budget.ts';
import { constants, helpers } from './helpers.ts';
import { callMethod } from './methods.ts';
import { type Node, parameterNames } from './parse.ts';
import { checkSize, isRecord, isStepOutput, Lambda, member, Pattern, toNumber, toText } from './values.ts';

/** All that an expression can see. */
export interface Scope {
  get(name: string): unknown;
  /** Whether the workflow has such a name, also if it has no value yet. */
  knows(name: string): boolean;
  budget: Budget;
  warn(message: string): void;
  /** In a condition, `5` and `'5'` are equal: what a script prints is always text. */
  isCondition?: boolean;
}

const WORK_PER_NODE = 10;
const MAX_CALL_DEPTH = 32;

let callDepth = 0;

export function withNames(scope: Scope, names: Map<string, unknown>): Scope {
  return {
    ...scope,
    get: (name) => (names.has(name) ? names.get(name) : scope.get(name)),
    knows: (name) => names.has(name) || scope.knows(name),
  };
}

/** A member of nothing is nothing, so `a.b.c` needs no guards. */
export function evaluate(node: Node, scope: Scope): unknown {
  const value = (part: Node | null) => part && evaluate(part, scope);
  const keyOf = (key: Node, computed: boolean) =>
    !computed && key.type === 'Identifier' ? key.name : toText(charged(value(key), scope));
  scope.budget.spend(WORK_PER_NODE);
  switch (node.type) {
    case 'Literal':
      return node.value instanceof RegExp ? new Pattern(node.value.source, node.value.flags) : node.value;
    case 'Identifier': {
      const found = scope.get(node.name);
      return found === undefined ? constants.get(node.name) : found;
    }
    case 'ArrayExpression':
      return node.elements.map(value);
    case 'ObjectExpression':
      return Object.fromEntries(node.properties.map((each) => [keyOf(each.key, each.computed), value(each.value)]));
    case 'MemberExpression':
      return member(value(node.object), keyOf(node.property, node.computed));
    case 'ConditionalExpression':
      return value(value(node.test) ? node.consequent : node.alternate);
    case 'UnaryExpression':
      return unary(node.operator, value(node.argument), scope);
    case 'BinaryExpression':
      return binary(node.operator, value(node.left), () => value(node.right), scope);
    case 'ArrowFunctionExpression':
      return lambdaOf(parameterNames(node.params), node.body, scope);
    case 'CallExpression': {
      const { callee } = node;
      const args = () => node.arguments.map((argument) => charged(value(argument), scope));
      const helper = helpers.get(dottedName(callee));
      if (helper) return charged(helper(...args()), scope);
      if (callee.type !== 'MemberExpression') {
        const own = value(callee);
        if (own instanceof Lambda) return own.call(...args());
        throw new Error(`${dottedName(callee) || 'it'} is no function`);
      }
      const self = charged(value(callee.object), scope);
      if (self === undefined || self === null) return undefined;
      return charged(callMethod(self, keyOf(callee.property, callee.computed), args(), scope.budget), scope);
    }
  }
}

function lambdaOf(parameters: string[], body: Node, scope: Scope): Lambda {
  return new Lambda((args) => {
    if (callDepth >= MAX_CALL_DEPTH) throw new Error(`functions call each other over ${MAX_CALL_DEPTH} deep`);
    callDepth++;
    try {
      return evaluate(body, withNames(scope, new Map(parameters.map((name, index) => [name, args[index]]))));
    } finally {
      callDepth--;
    }
  });
}

function dottedName(node: Node): string {
  if (node.type === 'Identifier') return node.name;
  const isPlain = node.type === 'MemberExpression' && !node.computed;
  return isPlain ? `${dottedName(node.object)}.${dottedName(node.property)}` : '';
}

function unary(operator: string, value: unknown, scope: Scope): unknown {
  if (operator === '!' || operator === 'not') return !value;
  if (operator === 'typeof') return typeof value;
  if (operator === 'new') return value;
  const number = toNumber(charged(value, scope));
  return operator === '-' ? -number : number;
}

function binary(operator: string, left: unknown, later: () => unknown, scope: Scope): unknown {
  if (operator === '&&' || operator === 'and') return left && later();
  if (operator === '||' || operator === 'or') return left || later();
  if (operator === '??') return left ?? later();
  const right = charged(later(), scope);
  charged(left, scope);
  if (operator === 'contains') return contains(left, right);
  if (operator === 'in') return contains(right, left);
  if (operator === '===' || operator === '!==') return (operator === '===') === isSame(left, right, scope.isCondition);
  if (operator === '==' || operator === '!=') return (operator === '==') === isSame(left ?? null, right ?? null, true);
  const joinsAsText = (side: unknown) => typeof side === 'string' || (typeof side === 'object' && side !== null);
  if (operator === '+' && [left, right].some(joinsAsText)) {
    const text = toText(left) + toText(right);
    checkSize(text.length);
    return text;
  }
  if (typeof left === 'string' && typeof right === 'string' && /[<>]/.test(operator))
    return arithmetic(operator, Number(left > right), Number(right > left));
  return arithmetic(operator, toNumber(left), toNumber(right));
}

function isSame(left: unknown, right: unknown, acrossTypes = false): boolean {
  const isScalar = (value: unknown) => ['string', 'number', 'boolean'].includes(typeof value);
  if (!acrossTypes || typeof left === typeof right || !isScalar(left) || !isScalar(right)) return left === right;
  return String(left) === String(right);
}

function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(whole)) return whole.some((item) => isSame(item, part, true));
  if (whole === undefined || whole === null) return false;
  const isData = isRecord(whole) && !isStepOutput(whole);
  return isData ? Object.hasOwn(whole, toText(part)) : toText(whole).includes(toText(part));
}

const ARITHMETIC = new Map<string, (a: number, b: number) => unknown>([
  ['+', (a, b) => a + b],
  ['-', (a, b) => a - b],
  ['*', (a, b) => a * b],
  ['/', (a, b) => a / b],
  ['%', (a, b) => a % b],
  ['**', (a, b) => a ** b],
  ['<', (a, b) => a < b],
  ['<=', (a, b) => a <= b],
  ['>', (a, b) => a > b],
  ['>=', (a, b) => a >= b],
]);

function arithmetic(operator: string, left: number, right: number): unknown {
  return ARITHMETIC.get(operator)?.(left, right);
}
