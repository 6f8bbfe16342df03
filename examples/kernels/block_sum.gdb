# Prints each block's shared memory as thread 0 comes out of each barrier.
break block_sum.cu:22 if thread == 0
commands
  silent
  printf "block %d, half %d: ", block, half
  output sums
  echo \n
  continue
end
run
quit
