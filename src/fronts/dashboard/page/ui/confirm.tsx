import { Cell, useCell } from '../cell.ts';
import { Button, type Look } from './button.tsx';
import { Modal } from './modal.tsx';

const asked = new Cell<{ title: string; text: string; verb: string; look: Look; end(yes: boolean): void } | null>(null);

export function confirmed(title: string, text: string, verb: string, look: Look = 'danger'): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (yes: boolean) => {
      if (asked.value?.end === end) asked.set(null);
      resolve(yes);
    };
    asked.set({ title, text, verb, look, end });
  });
}

/** Cancel comes first and so has the focus: a stray Enter does no harm. */
export function Confirmation() {
  const question = useCell(asked);
  if (!question) return null;
  const { title, text, verb, look, end } = question;
  return (
    <Modal title={title} onClose={() => end(false)}>
      <p>{text}</p>
      <footer>
        <Button onPress={() => end(false)}>Cancel</Button>
        <Button look={look} onPress={() => end(true)}>
          {verb}
        </Button>
      </footer>
    </Modal>
  );
}
