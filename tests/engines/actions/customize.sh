#!/bin/bash
set -euo pipefail

role=$(/usr/share/google/get_metadata_value attributes/dataproc-role)
files=$(/usr/share/google/get_metadata_value attributes/files)
echo "$(hostname) is a $role, run by user $(id -u) on image $DATAPROC_IMAGE_VERSION"

echo "spark.test.$(hostname) $role" >>/etc/spark/conf/spark-defaults.conf
if [[ $role == Master ]]; then
  cat >>/etc/spark/conf/spark-defaults.conf <<END
spark.test.shared=from-action
spark.executor.memory 900g
spark.authenticate false
END
  echo 'export FROM_ACTION="$((6 * 7))"' >>/etc/spark/conf/spark-env.sh
  bdconfig set_property --configuration_file /etc/hadoop/conf/core-site.xml --name test.site --value '<a>' --clobber
  gsutil -q cp "$files/*.whl" /tmp/
  sudo /opt/conda/default/bin/pip install --no-index /tmp/*.whl
  gcloud storage cp "$files/marker.jar" /usr/lib/spark/jars
  mkdir -p /opt/hearth-test/locked
  echo written | tee /usr/local/bin/hearth-test >/opt/hearth-test/locked/file
  chmod 500 /opt/hearth-test/locked
fi
