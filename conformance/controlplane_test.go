package conformance

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubeverdict/kubeverdict/internal/live"
	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/release"
)

// buildControlPlane returns the folder of the programs. It keeps them between
// runs, since linking them takes longer than the tests; go build knows when they are stale.
var buildControlPlane = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "kubeverdict", "conformance") + string(filepath.Separator)
	output, err := exec.Command("go", "build", "-o", folder, "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=v"+release.Linked,
		"go.etcd.io/etcd/server/v3", "k8s.io/kubernetes/cmd/kube-apiserver", "k8s.io/kubernetes/cmd/kube-controller-manager").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the control plane: %w\n%s", err, output)
	}
	return folder, nil
})

type realCluster struct {
	*live.Client
	config     *rest.Config
	kubeconfig string
}

// startControlPlane returns a fresh cluster, configured as kubeadm would, that stops with the test.
func startControlPlane(t *testing.T) *realCluster {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a real control plane")
	}
	programs, err := buildControlPlane()
	must(t, err)
	folder := t.TempDir()
	start := func(program string, args ...string) {
		log, err := os.Create(filepath.Join(folder, program+".log"))
		must(t, err)
		cmd := exec.CommandContext(t.Context(), filepath.Join(programs, program), args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = folder, log, log
		must(t, cmd.Start())
		t.Cleanup(func() {
			_ = cmd.Wait() // it was killed when the test's context ended
			must(t, log.Close())
			if text, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
				t.Logf("end of %s's log:\n%s", program, text[max(len(text)-500, 0):])
			}
		})
	}

	ports := freePorts(t, 3)
	etcd, token := "http://127.0.0.1:"+ports[0], rand.Text()
	config := &rest.Config{Host: "https://127.0.0.1:" + ports[2], BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	writeCredentials(t, folder, config)

	start("server", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls=http://127.0.0.1:"+ports[1])
	start("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir=certs", "--bind-address=127.0.0.1", "--secure-port="+ports[2],
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--token-auth-file=tokens",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--allow-privileged",
		"--service-cluster-ip-range="+builtin.ServiceRange, "--service-account-key-file=key", "--service-account-signing-key-file=key",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local", "--emulated-version="+*kubernetesVersion)
	client, err := live.NewClient(config)
	must(t, err)
	waitFor(t, client, "/readyz")
	start("kube-controller-manager", "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=serviceaccount-controller,clusterrole-aggregation-controller,resourcequota-controller")
	waitFor(t, client, "/api/v1/namespaces/default/serviceaccounts/default")
	return &realCluster{client, config, filepath.Join(folder, "kubeconfig")}
}

func writeCredentials(t *testing.T, folder string, config *rest.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	pem, err := keyutil.MarshalPrivateKeyToPEM(key)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "key"), pem, 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "tokens"), []byte(config.BearerToken+",admin,,system:masters\n"), 0o600))
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
	}, filepath.Join(folder, "kubeconfig")))
}

func freePorts(t *testing.T, n int) []string {
	t.Helper()
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close() // held until all are chosen, so that they differ
		_, ports[i], err = net.SplitHostPort(listener.Addr().String())
		must(t, err)
	}
	return ports
}

func waitFor(t *testing.T, client *live.Client, path string) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		response, err := client.Get(ctx, path)
		return err == nil && response.Allowed(), nil
	})
	if err != nil {
		t.Fatalf("%s never became ready: %v", path, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
