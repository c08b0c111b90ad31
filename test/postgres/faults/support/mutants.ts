import type { Database } from '../../../../shared/store/database.ts';

/** Puts a wrapper in the place of `write_record`, which gives the real function `altered`, an SQL expression of `call`. */
export function alterWrites(altered: string) {
  return (database: Database) =>
    database.begin(async (sql) => {
      await sql`alter function slateplane.write_record(jsonb) rename to intact_write_record`;
      await sql.unsafe(`
        create function slateplane.write_record(call jsonb) returns text language sql as $$
          select slateplane.intact_write_record(${altered})
        $$`);
    });
}
