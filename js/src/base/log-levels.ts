export const LOG_LEVELS = ['verbose', 'info', 'warning', 'error', 'fatal'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];
