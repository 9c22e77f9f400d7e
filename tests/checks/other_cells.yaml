# The cells of the table of checks and accidents that no row in subjects/ fills. See test_no_accidents.py.

idle-item:
  - checks: [old_or_new]
    tested_in: sweep/test_whole_states.py::test_old_or_new_follows_links_and_takes_nothing_unfinished_for_new
  - checks: [screen, page_errors, self_contained]
    because: Its only list is `allow`, and an item there that matches nothing makes the check stricter.
  - checks: [acked, command, element, exit, heap_growth, http, js, key_to_paint, latency, metric, on_terminal, output,
      paint_rate, paired, port, processes, rate, reloads, restored, silence, terminal_restored, usage]
    because: It takes no glob and no list of subjects.

empty-group:
  - checks: [element, exit, heap_growth, http, js, key_to_paint, media, minidump, old_or_new, on_terminal, page_errors,
      paint_rate, port, processes, reloads, restored, screen, self_contained, silence, sqlite, terminal_restored, unchanged,
      usage]
    because: It reads no value from a group. A variable from an empty group is refused before any check is judged, as
      the rows for `output` show.

late:
  - checks: [latency, silence, rate, metric, key_to_paint, paint_rate]
    because: It judges each line or paint by the time that was stored with it, however late it looks.
  - checks: [acked, element, exit, file, heap_growth, js, media, minidump, not, old_or_new, on_terminal,
      page_errors, port, processes, reloads, restored, screen, self_contained, sqlite, terminal_restored, unchanged, usage]
    tested_in: steps/test_deadlines.py::test_what_is_first_seen_after_the_deadline_passes_only_if_its_time_is_known

earlier-line:
  - checks: [command]
    tested_in: sweep/command/test_command.py::test_a_check_replaces_old_or_new_but_must_be_able_to_fail
  - checks: [acked]
    because: Its command runs with no shell, and text that holds a second command is refused.
  - checks: [js]
    because: A statement that throws ends the script, and the check then passes neither way.
  - checks: [not]
    because: It has no subject of its own, and every row is also judged under it.
  - checks: [element, exit, file, heap_growth, http, key_to_paint, latency, media, metric, minidump, old_or_new,
      on_terminal, output, page_errors, paint_rate, paired, port, processes, rate, reloads, restored, screen, self_contained,
      silence, terminal_restored, unchanged, usage]
    because: It runs no script of the user's.

idle-option:
  - checks: [acked, command, element, exit, file, heap_growth, http, js, key_to_paint, latency, media, metric, minidump,
      not, old_or_new, on_terminal, output, page_errors, paint_rate, paired, port, processes, rate, reloads, restored, screen,
      self_contained, silence, sqlite, terminal_restored, unchanged, usage]
    tested_in: options/test_ignored.py::test_an_option_without_effect_is_refused

undecodable:
  - checks: [element, js, restored, screen, page_errors, reloads, heap_growth]
    because: The browser decodes the page.
  - checks: [on_terminal, terminal_restored, key_to_paint, paint_rate]
    because: It judges what a UTF-8 terminal shows, which is what a person would see.
  - checks: [not]
    because: It has no subject of its own, and every row is also judged under it.
  - checks: [exit, media, minidump, old_or_new, port, processes, self_contained, unchanged, usage]
    because: It decodes no text of the app's.

lenient-parser:
  - checks: [media]
    tested_in: checks/test_media.py::test_a_cut_file_fails_whatever_its_header_claims
  - checks: [sqlite]
    tested_in: checks/test_file_checks.py::test_sqlite
  - checks: [minidump]
    because: It promises only that the dump's exception and module can be read.
  - checks: [not]
    because: It has no subject of its own, and every row is also judged under it.
  - checks: [acked, command, element, exit, heap_growth, js, key_to_paint, old_or_new, on_terminal, output, page_errors,
      paint_rate, paired, port, processes, reloads, restored, screen, self_contained, silence, terminal_restored, unchanged,
      usage]
    because: It claims nothing about a format.

rotated-log:
  - checks: [not]
    because: It has no subject of its own, and every row is also judged under it.
  - checks: [command, element, exit, file, heap_growth, http, js, key_to_paint, media, minidump, old_or_new,
      on_terminal, page_errors, paint_rate, port, processes, reloads, restored, screen, self_contained, sqlite, terminal_restored,
      unchanged, usage]
    because: It does not read `app.logs`.

zero-tail:
  - checks: [not]
    because: It has no subject of its own, and every row is also judged under it.
  - checks: [acked, command, element, exit, heap_growth, http, js, key_to_paint, latency, metric, minidump, old_or_new,
      on_terminal, output, page_errors, paint_rate, paired, port, processes, rate, reloads, restored, screen, self_contained,
      silence, sqlite, terminal_restored, unchanged, usage]
    because: It decodes no image file.
