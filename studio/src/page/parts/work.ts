import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Work } from '../state/desk.ts';

export const WorkContext = createContext<Work | undefined>(undefined);

/** For the parts of a project's screen. */
export const useWork = (): Work => useContext(WorkContext) as Work;
