- app: [sh, -c, 'sleep 0.3; rm kept; read x']
  setup:
    - write: kept
    - run: [$python, -c, "import sqlite3; sqlite3.connect('db').execute('create table t(a)')"]
  steps:
    - launch
    - watch: {file: kept}
      steps:
        - expect:
            sqlite: db
            query: with recursive n as (select 1 union all select 1 from n) select count(*) from n
  gives: 'fail: 0 files match kept'
