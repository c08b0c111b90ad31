import type { Child } from 'hono/jsx/dom';
import type { View } from './view.ts';

interface ButtonProps {
  /** Without one the button is disabled, but keeps the focus. */
  onClick: (() => void) | undefined;
  /** The whole name, where the text alone does not say what it acts on. */
  label?: string;
  look?: string;
  /** For one that shows and hides something. */
  isExpanded?: boolean;
  children?: Child;
}

export function Button({ onClick, label, look = 'slim', isExpanded, children }: ButtonProps): View {
  return (
    <button
      type="button"
      class={`button ${look}`}
      aria-label={label}
      aria-expanded={isExpanded?.toString()}
      aria-disabled={onClick ? undefined : 'true'}
      onClick={() => onClick?.()}
    >
      {children}
    </button>
  );
}
