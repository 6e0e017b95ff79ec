import { messageOf } from '../../../platform/failure.ts';
import { LIMITS, LimitReached } from '../limits.ts';
import { evaluate, type Scope, withNames } from './evaluate.ts';
import { type Expression, parseExpression } from './parse.ts';
import { type Placeholder, piecesOf, valueIn } from './template.ts';
import { toText } from './values.ts';

/** An expression that may have placeholders in it. Each is an operand, and never becomes part of the code. */
export interface Formula {
  expression: Expression;
  placeholders: { name: string; placeholder: Placeholder; isQuoted: boolean }[];
}

/** Throws an error that says what is wrong. */
export function parseFormula(text: string): Formula {
  if (text.length > LIMITS.expressionCharacters)
    throw new Error(`it is over the limit of ${LIMITS.expressionCharacters} characters`);
  const placeholders: Formula['placeholders'] = [];
  let [source, quote] = ['', ''];
  for (const piece of piecesOf(text)) {
    if (typeof piece === 'string') {
      source += piece;
      quote = quoteAfter(piece, quote);
      continue;
    }
    if (!piece.expression) throw new Error(`in ${piece.written}, ${piece.error}`);
    const name = `$hole${placeholders.length}`;
    placeholders.push({ name, placeholder: piece, isQuoted: quote !== '' });
    source += quote ? `${quote}.concat(${name}).concat(${quote}\0` : ` ${name} `;
  }
  const { tree, names } = parseExpression(closeSplices(source));
  const own = names.filter((name) => !placeholders.some((placeholder) => placeholder.name === name));
  return {
    placeholders,
    expression: {
      tree,
      names: [...own, ...placeholders.flatMap(({ placeholder }) => placeholder.expression?.names ?? [])],
    },
  };
}

/** `'a${x}b'` has become `'a'.concat(x).concat('\0b'`, whose last call is still open. */
function closeSplices(source: string): string {
  return source.replace(/(['"])\0((?:\\.|(?!\1)[^\\])*)\1/gs, '$1$2$1)');
}

/** The quotation mark that is open after `code`. Regular expressions and closed strings are skipped whole. */
function quoteAfter(code: string, open: string): string {
  const closed = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<=^|[(,])\s*\/(?:\\.|[^/\\])+\//gs;
  return /['"]/.exec((open + code).replace(closed, ''))?.[0] ?? '';
}

/** Parses once, for many values. */
export function formula(given: unknown): (scope: Scope) => unknown {
  if (typeof given !== 'string') return () => given;
  const { expression, placeholders } = parseFormula(given);
  return (scope) => {
    const values = placeholders.map(({ name, placeholder, isQuoted }): [string, unknown] => {
      const value = valueIn(placeholder, scope);
      return [name, isQuoted ? toText(value ?? '') : scope.isCondition ? asWritten(value) : value];
    });
    return evaluate(expression.tree, withNames(scope, new Map(values)));
  };
}

/** A condition that cannot be evaluated is false. */
export function holds(condition: unknown, scope: Scope): boolean {
  try {
    return Boolean(formula(condition)({ ...scope, isCondition: true }));
  } catch (error) {
    if (error instanceof LimitReached) throw error;
    scope.warn(`The condition ${condition} counts as false: ${messageOf(error)}.`);
    return false;
  }
}

/** Text that spells a number or a truth value is one. */
function asWritten(value: unknown): unknown {
  if (value === 'true' || value === 'false') return value === 'true';
  return typeof value === 'string' && Number.isFinite(Number(value)) && String(Number(value)) === value
    ? Number(value)
    : value;
}
