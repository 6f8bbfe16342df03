# Runs commands under time limits, with their output going straight into a report, which so survives being cut short.
# shellcheck shell=bash
# shellcheck source=scripts/lib/common.sh
[[ -n ${root:-} ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

report=/dev/null # a Markdown file, which only grows
deadline=''      # in terms of $SECONDS; without one, nothing has a limit
failures=()
passed=true # whether the latest command did

# note TEXT: for both the report and the terminal.
note() {
  say "$1"
  printf '\n%s\n' "$1" >>"$report"
}

# run TITLE SECONDS COMMAND...: gives it that long, or until the deadline. If it fails, its last lines are printed too.
run() {
  local start=$SECONDS limit=0 status=0 first
  if [[ $deadline ]]; then
    limit=$((deadline - SECONDS < $2 ? deadline - SECONDS : $2))
    ((limit > 0)) || status=124
  fi
  say "$1"
  printf '\n### %s\n\n```text\n' "$1" >>"$report"
  first=$(($(wc -l <"$report") + 1))
  if ((status == 0)); then
    timeout --kill-after=5 "$limit" "${@:3}" </dev/null >>"$report" 2>&1 &
    trap 'kill $!; exit 130' INT TERM # timeout has a process group of its own, which these would not reach
    wait $! || status=$?
    trap - INT TERM
  fi
  ((status == 0)) || tail -n "+$first" "$report" | tail -n 40 | cut -c 1-300 >&2
  printf '```\n' >>"$report"
  passed=true
  case $status in
    0) note "Passed in $((SECONDS - start)) s." && return ;;
    124) note "FAILED: out of time after $((SECONDS - start)) s." ;;
    *) note "FAILED with status $status after $((SECONDS - start)) s." ;;
  esac
  # shellcheck disable=SC2034 # the callers read it
  passed=false
  failures+=("$1")
}

# run_without PATTERN TITLE SECONDS COMMAND...: the same, leaving out the lines that match.
run_without() {
  # shellcheck disable=SC2016 # the inner shell expands these
  run "$2" "$3" bash -o pipefail -c '"${@:2}" 2>&1 | sed -Eu "/$1/d"' run "$1" "${@:4}"
}
