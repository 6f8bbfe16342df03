# Compares a program's output with what it printed on LibTorch: awk -f same_output.awk EXPECTED ACTUAL
# The text must be the same, and each number within 1e-5 + 1e-4 of its size.

# Puts the line's numbers into `numbers`, and returns its text with a # for each.
function parse(line, numbers,    text, count) {
  split("", numbers)
  while (match(line, /-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?/)) {
    text = text substr(line, 1, RSTART - 1) "#"
    numbers[++count] = substr(line, RSTART, RLENGTH) + 0
    line = substr(line, RSTART + RLENGTH)
  }
  return text line
}

function magnitude(x) { return x < 0 ? -x : x }

FILENAME == ARGV[1] { expected[++lines] = $0; next }

{
  same = parse($0, ours) == parse(expected[++seen], theirs)
  for (i in theirs) same = same && magnitude(ours[i] - theirs[i]) <= 1e-5 + 1e-4 * magnitude(theirs[i])
  if (!same) {
    printf "line %d:  %s\nexpected: %s\n", seen, $0, expected[seen]
    failed = 1
  }
}

END {
  if (seen != lines || lines == 0) printf "there are %d lines, and %d are expected\n", seen, lines
  exit failed || seen != lines || lines == 0
}
