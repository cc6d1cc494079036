for job in 101 102 103 104; do
  mkdir -p jobs/$job
  head -c 2000000 /dev/urandom > jobs/$job/build.tar
done
touch jobs/102/.lapse-keep
find jobs/101 jobs/102 -exec touch -d '40 days ago' {} +
find jobs/103 -exec touch -d '20 days ago' {} +
