# /etc/shardfeed/config.yaml. Each key is a flag of `shardfeed serve`. Restart the service after a change.

# Where workers find the daemon. They need SHARDFEED_HOME set to the same folder.
home: /var/lib/shardfeed

# The members of this Unix group are served. Keep it equal to Group= in the unit.
group: shardfeed

# The only folders or s3:// prefixes that are read, with links resolved. Every member of the group can load whatever
# the daemon's user may read there.
root:
  - /data

# On a local disk. Another folder also needs ReadWritePaths= in the unit.
cache-dir: /var/cache/shardfeed

# `shardfeed inspect SPEC --world-size N` says what a job needs. Default: half of the free disk. 0 caches nothing.
#cache-size: 800GB

# Samples to work on at once. Default: one for each core.
#threads: 32

# Metrics, health and the dashboard. A port alone means loopback; a Prometheus elsewhere needs 0.0.0.0:9464.
# There is no login, and the dashboard shows the names of jobs and unreadable files.
http: 9464

#log-format: json

# For a cluster, set these four alike on every host. The key must belong to the daemon's user, with mode 0400: the
# group is the workers'. Open 7946 (TCP and UDP) and 7947 (TCP) between the hosts.
#key-file: cluster.key
#bind: 0.0.0.0:7946
#route-port: 7947
#join: [ash, beech]
