import type { ComponentChildren } from 'preact';
import type { Advice } from '../../common/messages.ts';
import type { Explanation } from '../../common/problems.ts';
import { notice, tell } from '../state/notices.ts';

function Words({ text, detail }: Explanation) {
  return (
    <div class="grow">
      <p>{text}</p>
      {detail && (
        <details>
          <summary>Technical details</summary>
          <p class="faint">{detail}</p>
        </details>
      )}
    </div>
  );
}

export function Message({ level, text, detail, children }: Advice & { children?: ComponentChildren }) {
  return (
    <div class={`message row ${level}`} role={level === 'stop' ? 'alert' : undefined}>
      <Words text={text} detail={detail} />
      {children}
    </div>
  );
}

export function NoticeBar() {
  const { level, text, detail, action } = notice.value ?? {};
  return (
    <aside class="notices" aria-label="Latest message" aria-live="polite">
      {text && (
        <div class={`notice row ${level}`}>
          <Words text={text} detail={detail} />
          {action && (
            <button type="button" onClick={action.run}>
              {action.name}
            </button>
          )}
          {level !== 'busy' && (
            <button type="button" class="quiet" aria-label="Dismiss" onClick={() => tell(undefined)}>
              ✕
            </button>
          )}
        </div>
      )}
    </aside>
  );
}
