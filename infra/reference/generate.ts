// Writes docs/reference/ from the code. With --check, only compares.
import { join } from 'node:path';
import { writeGenerated } from '../write-generated.ts';
import { chartValuesPage, crdsPage } from './cluster-pages.ts';
import { commandsPage } from './commands-page.ts';
import { errorsPage, limitsPage, routesPage, toolsPage } from './gateway-pages.ts';
import { classKeysPage, upstreamKeysPage } from './key-pages.ts';
import { metricsPage } from './metrics-page.ts';

const NOTICE = '<!-- Generated from the code by `npm run reference`. Do not edit. -->';

process.chdir(join(import.meta.dirname, '../..'));
const pages = {
  'class-keys': classKeysPage(),
  'upstream-keys': upstreamKeysPage(),
  routes: routesPage(),
  errors: errorsPage(),
  limits: limitsPage(),
  'mcp-tools': toolsPage(),
  commands: commandsPage(),
  crds: crdsPage(),
  'chart-values': chartValuesPage(),
  metrics: await metricsPage(),
};
writeGenerated(
  Object.entries(pages).map(([name, text]) => [`docs/reference/${name}.md`, `${NOTICE}\n\n${text}\n`]),
  'reference',
);
