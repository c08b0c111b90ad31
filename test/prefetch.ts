// Fills the cache with what several suites need, which would otherwise each make it at the same time.
import { pythonWith } from './support/python.ts';
import { RELEASES, releasedBuild } from './support/releases.ts';
import { fetchUpstreamPrograms } from './support/stand-ins/upstream-images.ts';

await Promise.all([fetchUpstreamPrograms(), pythonWith(), ...RELEASES.map((release) => releasedBuild(release))]);
