import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { toFailure } from '../../../../platform/failure.ts';
import { Icon, type IconName } from './icon.tsx';
import { toast } from './toasts.tsx';

export type Look = 'primary' | 'danger' | 'risky' | 'plain' | 'bare';

interface Props {
  /** While the promise that it returns is open, the button shows that and takes no second press. */
  onPress?(): unknown;
  look?: Look;
  icon?: IconName;
  /** For one that may show no text. */
  label?: string;
  shortcut?: string;
  disabled?: boolean;
  isBusy?: boolean;
  children?: ComponentChildren;
}

/** Without `onPress`, it submits its form. */
export function Button({ onPress, look = 'plain', icon, label, shortcut, disabled, isBusy, children }: Props) {
  const [isWorking, run] = useWork();
  const waits = isWorking || isBusy;
  return (
    <button
      type={onPress ? 'button' : 'submit'}
      class={`button ${look}`}
      aria-label={label}
      title={label}
      aria-keyshortcuts={shortcut}
      aria-busy={waits}
      disabled={disabled}
      onClick={onPress && (() => run(onPress))}
    >
      {waits ? <span class="spinner" /> : icon && <Icon name={icon} />}
      {children && <span>{children}</span>}
    </button>
  );
}

/** Runs one job at a time, and shows its failure. */
export function useWork(): [boolean, (job: () => unknown) => Promise<void>] {
  const [isWorking, setWorking] = useState(false);
  const run = async (job: () => unknown) => {
    if (isWorking) return;
    setWorking(true);
    try {
      await job();
    } catch (error) {
      toast(toFailure(error).advice, 'bad');
    } finally {
      setWorking(false);
    }
  };
  return [isWorking, run];
}
