# The body of hadoop, hdfs, yarn and mapred. commands.rs sets the variables that are not set here.
set -f
conf=${HADOOP_CONF_DIR-}
if [ "${1-}" = --config ] && [ $# -gt 1 ]; then
  conf=$2
  shift 2
fi
[ -e "$conf/core-site.xml" ] || conf=$cluster_conf
no_hdfs="HDFS and YARN exist only on a cluster that has run its initialization actions"

run() {
  archive=$1 class_path=$2
  shift 2
  # The variables without quotation marks hold several words each.
  exec "$java" $archive_options "-XX:SharedArchiveFile=$archive" "$home_option" \
    -Xmx1g -XX:-UsePerfData -XX:TieredStopAtLevel=1 -XX:MetaspaceSize=128m \
    --add-opens=java.base/java.io=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-opens=java.base/java.net=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED \
    --add-opens=java.base/java.util=ALL-UNNAMED --add-opens=java.base/java.util.concurrent.atomic=ALL-UNNAMED \
    -Dfile.encoding=UTF-8 -Djava.net.preferIPv4Stack=true "-Djava.io.tmpdir=${TMPDIR:-/tmp}" \
    "-Djava.util.logging.config.file=$resources/logging.properties" \
    "-Dlog4j2.configurationFile=$cluster_conf/log4j2.properties" ${HADOOP_OPTS-} ${HADOOP_CLIENT_OPTS-} \
    -cp "$class_path${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" "$@"
}

# Spark's jars have the file system shell, so work on gs:// needs no download.
file_system() {
  [ -n "$hdfs" ] || echo "WARNING: $no_hdfs. A path with no scheme is a local one." >&2
  run "$spark_archive" "$spark_jars:$conf" org.apache.hadoop.fs.FsShell "$@"
}

command=${1-}
[ $# -eq 0 ] || shift
case "$program $command" in
  "hadoop fs" | "hadoop dfs" | "hdfs dfs") file_system "$@" ;;
  "hadoop jar" | "yarn jar")
    class=org.apache.hadoop.util.RunJar
    case ${1-} in
      /usr/lib/hadoop-mapreduce/hadoop-mapreduce-examples*.jar) shift && set -- "$examples_jar" "$@" ;;
      /usr/lib/hadoop/hadoop-streaming*.jar | /usr/lib/hadoop-mapreduce/hadoop-streaming*.jar)
        shift && set -- "$streaming_jar" "$@" ;;
    esac ;;
  "hadoop distcp" | "mapred distcp") class=org.apache.hadoop.tools.DistCp ;;
  "hdfs dfsadmin") class=org.apache.hadoop.hdfs.tools.DFSAdmin ;;
  "hdfs getconf") class=org.apache.hadoop.hdfs.tools.GetConf ;;
  "mapred job") class=org.apache.hadoop.mapred.JobClient ;;
  "mapred streaming") class=org.apache.hadoop.streaming.HadoopStreaming ;;
  "yarn app" | "yarn application" | "yarn applicationattempt" | "yarn container")
    class=org.apache.hadoop.yarn.client.cli.ApplicationCLI
    set -- "$command" "$@" ;;
  "yarn node") class=org.apache.hadoop.yarn.client.cli.NodeCLI ;;
  "yarn queue") class=org.apache.hadoop.yarn.client.cli.QueueCLI ;;
  *" version") class=org.apache.hadoop.util.VersionInfo ;;
  *" classpath") class= ;;
  hadoop\ *.*) class=$command ;;
  *)
    echo "$program: ${command:+there is no subcommand '$command'. }Give one of these:
  hadoop fs, jar, distcp, classpath, version or a class's name
  hdfs dfs, dfsadmin, getconf
  mapred job, streaming
  yarn application, applicationattempt, container, jar, node, queue" >&2
    exit 2 ;;
esac

if [ -z "$hdfs" ]; then
  echo "$program $command: $no_hdfs." >&2
  exit 1
fi
# The first call to HDFS has the server install Hadoop.
[ -e "$installed" ] || (file_system -test -d "$hdfs") || exit
if [ -z "$class" ]; then
  echo "$conf:$hadoop_jars:$hadoop_rest"
  exit
fi
run "$hadoop_archive" "$hadoop_jars:$conf:$hadoop_rest" "$class" "$@"
