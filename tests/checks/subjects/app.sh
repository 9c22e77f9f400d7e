# Prints figures, and stages that begin and end; then stays. Request 0 takes 2 s by the app's own clock.
echo content > file
printf '%s\n' 'size 1' 'size 2' 'size 9' 'speed high' 'open 1' 'close 1' 'open 2' \
  'fork 1, fork 2' 'join 1' 'from 2024-01-01T10:00:00Z' 'to 2024-01-01T10:00:01Z' \
  'start 0 at 0' 'start 1 at 900' 'done 1 at 1000' 'done 0 at 2000' 'tick 1' 'tick 2' 'tick 3' 'tick 5000' ready
read -r _
