import { canBuildReleases, RELEASES, releasedBuild } from './releases.ts';

/** A Vitest `globalSetup`: `inject('releases')` is a list of `{ name, build }`, and is empty without git history. */
export default async function setup(project) {
  const releases = (await canBuildReleases()) ? RELEASES : [];
  const built = releases.map(async (release) => ({ name: release.name, build: await releasedBuild(release) }));
  project.provide('releases', await Promise.all(built));
}
