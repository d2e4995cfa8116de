// The frame of every screen.
import { useErrorBoundary } from 'preact/hooks';
import { explain } from '../common/problems.ts';
import { Home } from './home/home.tsx';
import { Obstacle } from './obstacle.tsx';
import { Message, NoticeBar } from './parts/messages.tsx';
import { WorkContext } from './parts/work.ts';
import { ProjectScreen } from './project.tsx';
import { work } from './state/desk.ts';
import { HOME, route } from './state/route.ts';
import { isBroken } from './state/workshop.ts';

const BROKEN = 'The studio could not start. Check your connection and reload, or use a newer browser.';

function Screen() {
  const [error] = useErrorBoundary();
  const [{ id }, held] = [route.value, work.value];
  if (error) return <Message level="stop" {...explain(error, 'This cannot be shown. Reload the page.')} />;
  if (!id) return <Home />;
  if (held?.open.id !== id) return <Obstacle id={id} />;
  return (
    <WorkContext.Provider value={held}>
      <ProjectScreen />
    </WorkContext.Provider>
  );
}

export function App() {
  return (
    <>
      <header class="masthead">
        <a href={HOME} class="brand">
          <img src="icon.svg" alt="" width="28" height="28" />
          <span>
            <b>gradlet</b> studio
          </span>
        </a>
        <p class="faint">Your examples never leave this device.</p>
      </header>
      <main class="stack">
        {isBroken.value && <Message level="stop" text={BROKEN} />}
        <Screen key={route.value.id} />
      </main>
      <NoticeBar />
    </>
  );
}
