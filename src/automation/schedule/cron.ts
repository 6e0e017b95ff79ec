import { Failure, messageOf } from '../../platform/failure.ts';
import { shorten } from '../../platform/shorten.ts';
import { momentsOf, offsetsAround } from './zone.ts';

const SHAPE = /^(@[a-z]+|[^\s:]+( [^\s:]+){4})$/i;

/**
 * The first moment after `after` that the expression names. A time that the clocks go back over counts once, unless
 * the expression is for every hour.
 */
export async function nextByCron(given: string, after: number, zone: string): Promise<number> {
  const expression = given.trim().replace(/\s+/g, ' ');
  const refuse = (problem: string): never => {
    const next = 'Give minute, hour, day, month and weekday, such as "0 9 * * 1-5".';
    throw new Failure('invalid_time', `The cron expression "${shorten(expression, 60)}" ${problem}.`, next);
  };
  if (expression.length > 200 || !SHAPE.test(expression)) refuse('does not have five fields');
  const { Cron } = await import('croner');
  // Croner walks the wall clock, and what a reading means around a change is decided here.
  const wallAfter = (() => {
    try {
      const cron = new Cron(expression, { utcOffset: 0 });
      return (wall: number) => cron.nextRun(new Date(wall))?.getTime();
    } catch (error) {
      return refuse(`is not valid: ${messageOf(error).replace(/^CronPattern: |\.$/g, '')}`);
    }
  })();
  const isHourly = /^(@hourly|\S+ (\*|\*\/1|0-23) )/i.test(expression);

  let best = Infinity;
  const earliest = after + Math.min(...offsetsAround(after, zone));
  for (let wall = wallAfter(earliest); wall !== undefined; wall = wallAfter(wall)) {
    if (wall - Math.max(...offsetsAround(wall, zone)) >= best) break;
    const moments = momentsOf(wall, zone).slice(0, isHourly ? 2 : 1);
    best = Math.min(best, ...moments.filter((moment) => moment > after));
  }
  return best < Infinity ? best : refuse('never comes');
}
