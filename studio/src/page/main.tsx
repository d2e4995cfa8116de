import { render } from 'preact';
import { App } from './app.tsx';
import { startDesk } from './state/desk.ts';
import { startLibrary } from './state/library.ts';

// A browser would leave the page to show a file that misses its place.
for (const type of ['dragover', 'drop'] as const) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault());
}

render(<App />, document.body);
startDesk();
void startLibrary();
