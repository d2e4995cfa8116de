// The studio's sources share helpers with the package. As in the site, those get the main entry as it was built.
import { vi } from 'vitest';

vi.mock('../../js/src/index.ts', () => import('gradlet'));
vi.mock('../../js/src/base/env-object.ts', () => import('gradlet'));
vi.mock('../../js/src/base/gradlet-error.ts', () => import('gradlet'));
