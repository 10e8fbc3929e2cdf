apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# Root may lack CAP_SYS_RESOURCE, which a negative score or more files would need.
oomScoreAdj: 0
maxOpenFiles: @OPEN_FILES@
makeIPTablesUtilChains: false
resolvConf: ""
# Nothing answers, but without it every pod gets a warning.
clusterDNS: ["@ADDRESS@"]
volumePluginDir: "@STATE@/volume-plugins"
address: "@ADDRESS@"
tlsCertFile: "@STATE@/server.pem"
tlsPrivateKeyFile: "@STATE@/server.key"
authentication: {x509: {clientCAFile: "@STATE@/ca.pem"}}
# The machine's disk and memory are not the tests' business.
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%, imagefs.inodesFree: 0%}
imageGCHighThresholdPercent: 100
