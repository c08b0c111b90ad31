import { expect, test } from 'vitest';
import { FIELDS, ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

onEveryDeployment(({ newClass }) => {
  test('a new record shows every readable field, set or not', async () => {
    const { lead, name } = await newClass();
    const created = ok(await lead.post('/records', { id: 'a', ...set('status', 'open') }), 201);
    expect(created).toEqual({
      class: name,
      id: 'a',
      created_at: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/),
      expires_at: null,
      fields: {
        status: {
          version: expect.any(Number),
          value: 'open',
          by: 'apikey:lead',
          strength: 'shared-secret',
          at: created.created_at,
        },
        severity: { version: 0 },
        cause: { version: 0 },
        summary: { version: 0 },
        data: { version: 0 },
        findings: { version: 0, count: 0, entries: [] },
        fix: { version: 0, owner: null, expires_at: null, done: false, attempts: 0, state: 'ready', failures: 0 },
      },
      checkpoints: {},
    });
    expect(ok(await lead.get('/records/a'))).toEqual(created);
    expect(Object.keys(ok(await lead.get('/records/a?fields=fix,status')).fields)).toEqual(['fix', 'status']);
    expect(refusal(await lead.post('/records', { id: 'a' }))).toBe('409 ALREADY_EXISTS');
    expect(refusal(await lead.get('/records/b'))).toBe('404 NOT_FOUND');
    expect(refusal(await lead.patch('/records/b', set('summary', 'x')))).toBe('404 NOT_FOUND');
  });

  test('a versioned field is never overwritten blindly, and one step repairs a conflict', async () => {
    const { lead, peer, create } = await newClass();
    const { status } = await create('a', { status: 'open' });
    for (const stale of [{}, { expected_version: 0 }, { expected_version: status.version + 1 }]) {
      const refused = await peer.patch('/records/a', set('status', 'mitigating', stale));
      expect(refusal(refused)).toBe('409 CONFLICT');
      expect(refused.error.stale).toEqual([
        { field: 'status', version: status.version, value: 'open', by: 'apikey:lead' },
      ]);
    }
    const { versions } = ok(
      await peer.patch('/records/a', set('status', 'mitigating', { expected_version: status.version })),
    );
    expect(versions.status).toBeGreaterThan(status.version);
    expect(ok(await lead.get('/records/a')).fields.status).toMatchObject({
      version: versions.status,
      by: 'apikey:peer',
    });
  });

  test('a soft field takes the last write, and checks a version only if given one', async () => {
    const { lead, create } = await newClass();
    await create('a', { summary: 'one' });
    ok(await lead.patch('/records/a', set('summary', 'two')));
    expect(refusal(await lead.patch('/records/a', set('summary', 'three', { expected_version: 0 })))).toBe(
      '409 CONFLICT',
    );
    expect(ok(await lead.get('/records/a')).fields.summary.value).toBe('two');
  });

  test('appends never conflict, take any JSON, and show their count and last 50', async () => {
    const { lead, create } = await newClass();
    await create('a');
    const values = [...Array(55).keys(), null, false, 'text', [1], { b: 1, a: 2 }];
    const writes = values.map((value) => ({ field: 'findings', value, expected_version: 1 }));
    const { versions } = ok(await lead.patch('/records/a', { writes }));
    const { findings } = ok(await lead.get('/records/a')).fields;
    expect(findings).toMatchObject({ count: 60, version: versions.findings });
    expect(findings.entries.map(({ value }) => value)).toEqual(values.slice(-50));
  });

  test('a call writes all of its fields or none, and lists every stale one', async () => {
    const { lead, create } = await newClass();
    await create('a', { status: 'open', severity: 1, cause: 'dns' });
    const before = [ok(await lead.get('/records/a')), ok(await lead.get('/records/a/history'))];
    const sound = [
      { field: 'summary', value: 'x' },
      { field: 'findings', value: 1 },
    ];
    const conflict = await lead.patch('/records/a', {
      writes: [...sound, { field: 'status', value: 'resolved' }, { field: 'severity', value: 2 }],
      premises: [
        { field: 'cause', version: 0 },
        { field: 'status', version: 0 },
      ],
    });
    expect(conflict.error.stale.map(({ field }) => field).sort()).toEqual(['cause', 'severity', 'status']);
    const invalid = await lead.patch('/records/a', { writes: [...sound, { field: 'data', value: 1 }] });
    expect(invalid.error).toMatchObject({ code: 'INVALID_VALUE', path: 'writes[2].value' });
    expect([ok(await lead.get('/records/a')), ok(await lead.get('/records/a/history'))]).toEqual(before);
  });

  test('values are held to their type and enum', async () => {
    const { lead, create } = await newClass();
    await create('a');
    const wrong = [
      ['status', 'closed'],
      ['status', null],
      ['severity', 1.5],
      ['severity', '8'],
      ['summary', 1],
      ['data', []],
      ['data', null],
      ['fix', 'x'],
    ];
    for (const [field, value] of wrong) {
      expect(refusal(await lead.patch('/records/a', set(field, value))), `${field} ${value}`).toBe('400 INVALID_VALUE');
    }
    const misspelt = await lead.patch('/records/a', set('sevrity', 1));
    expect(misspelt.error).toMatchObject({
      code: 'UNKNOWN_FIELD',
      message: expect.stringContaining('mean "severity"'),
    });
    const twice = {
      writes: [
        { field: 'summary', value: 'a' },
        { field: 'summary', value: 'b' },
      ],
    };
    expect(refusal(await lead.patch('/records/a', twice))).toBe('400 INVALID_REQUEST');
  });

  test('evidence is required where the class says so, and is kept', async () => {
    const fields = { cause: { ...FIELDS.cause, evidence: 'required' }, fix: { type: 'task', evidence: 'required' } };
    const roles = { lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['*'] } };
    const { lead, create } = await newClass({ fields, roles });
    await create('a');
    for (const evidence of [undefined, '', ' \n']) {
      expect(refusal(await lead.patch('/records/a', set('cause', 'dns', { evidence })))).toBe('400 EVIDENCE_REQUIRED');
      expect(refusal(await lead.post('/records/a/tasks/fix/claim', { evidence }))).toBe('400 EVIDENCE_REQUIRED');
      expect(refusal(await lead.post('/tasks/fix/claim-next', { evidence }))).toBe('400 EVIDENCE_REQUIRED');
    }
    ok(await lead.patch('/records/a', set('cause', 'dns', { evidence: 'dig timed out' })));
    ok(await lead.post('/records/a/tasks/fix/claim', { evidence: 'paged' }));
    expect(ok(await lead.get('/records/a')).fields.cause.evidence).toBe('dig timed out');
    const { events } = ok(await lead.get('/records/a/history'));
    expect(events.map(({ evidence }) => evidence)).toEqual([undefined, 'dig timed out', 'paged']);
  });

  test('a premise that moved stops the write, also one on an append or an unset field', async () => {
    const { lead, peer, create } = await newClass();
    await create('a');
    const premises = [
      { field: 'severity', version: 0 },
      { field: 'findings', version: 0 },
    ];
    ok(await lead.patch('/records/a', { ...set('summary', 'calm'), premises }));
    const { versions } = ok(await peer.patch('/records/a', set('findings', 'fire')));
    const refused = await lead.patch('/records/a', { ...set('summary', 'still calm'), premises });
    expect(refused.error.stale).toEqual([
      { field: 'findings', version: versions.findings, value: 'fire', by: 'apikey:peer' },
    ]);
  });

  test('a conclusion shows as stale once a premise has moved, but for fences and its own call', async () => {
    const { lead, peer, create } = await newClass();
    const { severity, summary } = await create('a', { severity: 1, summary: 'old' });
    const lease = ok(await lead.post('/records/a/tasks/fix/claim'));
    const { versions } = ok(
      await lead.patch('/records/a', {
        writes: [
          { field: 'cause', value: 'dns' },
          { field: 'summary', value: 'new' },
        ],
        premises: [
          { field: 'severity', version: severity.version },
          { field: 'summary', version: summary.version },
          { field: 'fix', version: lease.version },
        ],
      }),
    );
    const stalePremises = async () => ok(await lead.get('/records/a?fields=cause')).fields.cause.stale_premises;
    ok(await lead.post('/records/a/tasks/fix/release', { version: lease.version }));
    expect(await stalePremises()).toBeUndefined();
    const moved = ok(await peer.patch('/records/a', set('severity', 2, { expected_version: severity.version })));
    expect(await stalePremises()).toEqual([
      { field: 'severity', version: severity.version, current_version: moved.versions.severity },
    ]);
    ok(await lead.patch('/records/a', set('cause', 'bgp', { expected_version: versions.cause })));
    expect(await stalePremises()).toBeUndefined();
  });

  test('a creation that expects a version is a conflict, and creates nothing', async () => {
    const { lead } = await newClass();
    const refused = await lead.post('/records', { id: 'a', ...set('status', 'open', { expected_version: 3 }) });
    expect(refused.error).toMatchObject({ code: 'CONFLICT', stale: [{ field: 'status', version: 0 }] });
    expect(refusal(await lead.get('/records/a'))).toBe('404 NOT_FOUND');
  });
});
