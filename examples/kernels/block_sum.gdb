# Prints each block's shared memory as thread 0 comes out of each barrier.
set width 0
break block_sum.cu:22 if thread == 0
commands
  silent
  printf "block %d, half %d: ", block, half
  output sums[0]@8
  echo \n
  continue
end
run
quit
