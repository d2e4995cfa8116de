// What the worker tells the page.
import type { ModelInspection } from 'gradlet';
import type { Prediction } from 'gradlet/tasks';
import type { Curves, Example, OwnChoices, Recipe, Score, TryOut, Use } from '../project/schema.ts';
import type { NamedFile } from './files.ts';
import type { Explanation } from './problems.ts';

export interface Advice extends Explanation {
  /** With `stop`, training cannot begin. */
  level: 'stop' | 'warning' | 'note';
  /** The examples that it is about, and whether removing them is the cure. */
  ids?: number[];
  offersRemoval?: boolean;
}

export interface ModelSummary {
  name: string;
  inspection: ModelInspection;
  isArtifacts: boolean;
  hasCheckpoint: boolean;
}

export interface OwnReview {
  model?: ModelSummary;
  /** The user's choices, with guesses for the rest. */
  choices?: Required<OwnChoices>;
  arrays?: { name: string; dims: number[] }[];
  /** The names of what must be fed. */
  inputs?: string[];
  /** What is done to the data on its way into the model, in words. */
  conversions?: string[];
  /** Why the model could not take pictures in place of its arrays. */
  pictureMisfit?: string;
  canScale?: boolean;
  hasFreeSize?: boolean;
}

export interface Review {
  advice: Advice[];
  trainingCount: number;
  heldOutCount: number;
  /** The data came with examples to test on. */
  hasOwnSplit?: boolean;
  table?: { uses: Use[]; doubtfulCell?: string };
  own?: OwnReview;
}

export interface Estimate {
  downloadBytes: number;
  isDownloaded?: boolean;
  seconds: number;
  memoryBytes: number;
  /** The pretrained model is out of reach, so pictures are learned from nothing. */
  isOffline?: boolean;
}

export interface Update {
  stage: 'starting' | 'downloading' | 'reading' | 'training' | 'finishing' | 'scoring';
  /** Of the stage, from 0 to 1. */
  share?: number;
  secondsLeft?: number;
  /** Of the whole run. */
  progress?: number;
  /** The run's recipe, with what had been left open decided. */
  recipe?: Recipe;
  /** Set if the model can be tried as it trains. */
  tryOut?: TryOut;
  /** The mean of the latest steps. */
  loss?: number;
  epoch?: number;
  epochs?: number;
  examplesPerSecond?: number;
  isOnGpu?: boolean;
  isUnsaved?: boolean;
  curves?: Curves;
}

export interface Outcome {
  isStopped: boolean;
  curves: Curves;
  progress: number;
  /** The model as it is shipped. A run that was stopped before it had one has none. */
  files?: NamedFile[];
  extras?: NamedFile[];
  score?: Score;
  tryOut?: TryOut;
}

/** What has been read from files, and is shown before it joins a project. */
export type Draft = PicturesDraft | RowsDraft;

export interface PicturesDraft {
  type: 'pictures';
  /** The name of the folder or the zip. */
  source: string;
  examples: Omit<Example, 'id'>[];
  packs: Map<string, Blob>;
  notes: string[];
}

export interface RowsDraft {
  type: 'rows';
  source: string;
  columns: string[];
  rows: string[][];
  /** The header as it was written, and whether it looks like one more example. */
  header?: { cells: string[]; isExample: boolean };
  /** By row, where folders such as `test` say so. */
  areTests?: boolean[];
  delimiter?: string;
  /** The columns of the input and of what is to be learned. */
  guess: { input: number; output: number };
  /** Its columns are the studio's own, so there are none to choose. */
  isFixed?: boolean;
  notes: string[];
}

/** A whole model, or the files so far and what they lack. */
export interface ModelDraft {
  files: NamedFile[];
  lack?: string;
  /** It is another model than before, and not the same with one more file. */
  isNew?: boolean;
}

export type Question = Blob | string | readonly string[];
export type Answer = { classes: Prediction[] } | { numbers: number[]; more?: number };
