// `package-chart.ts REPOSITORY FOLDER` packs the chart of a release, with its published image as the default.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { helmPath } from './helm.ts';

const [repository, folder = '.'] = process.argv.slice(2);
const source = join(import.meta.dirname, 'chart');
const chart = mkdtempSync(join(tmpdir(), 'slateplane-chart-'));
try {
  // crd-files is a link to infra/crds, which the copy must hold itself.
  const link = join(source, 'crd-files');
  cpSync(source, chart, { recursive: true, filter: (path) => path !== link });
  cpSync(realpathSync(link), join(chart, 'crd-files'), { recursive: true });
  const values = parseDocument(readFileSync(join(chart, 'values.yaml'), 'utf8'));
  values.setIn(['image', 'repository'], repository);
  writeFileSync(join(chart, 'values.yaml'), values.toString());
  execFileSync(helmPath(), ['package', chart, '--destination', folder], { stdio: 'inherit' });
} finally {
  rmSync(chart, { recursive: true });
}
