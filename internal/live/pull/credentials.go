package pull

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/helmpath"
	"helm.sh/helm/v4/pkg/registry"
	"k8s.io/client-go/transport"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/yaml"
)

// access is a credential, and the one origin to which it may be shown.
type access struct {
	origin string
	user   *url.Userinfo
	tls    *tls.Config
}

// helmRepository is what `helm repo add` has stored.
type helmRepository struct {
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
	CAFile   string `json:"caFile"`
	Insecure bool   `json:"insecure_skip_tls_verify"`
	// Name is how a chart's dependency can refer to the repository: "@name".
	Name string `json:"name"`
}

func readHelmRepositories() ([]helmRepository, error) {
	path := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var file struct {
		Repositories []helmRepository `json:"repositories"`
	}
	if err != nil || yaml.Unmarshal(text, &file) != nil { // the parser would quote the file
		return nil, fmt.Errorf("%s is not a list of Helm repositories that can be read", path)
	}
	return file.Repositories, nil
}

// accessTo returns the access for a chart repository: that in its address, or else that which Helm has for the very same URL.
func (p *Puller) accessTo(repository string) (access, error) {
	address, err := parseAddress(p.options.Mirrors.apply(repository), "https", "http")
	if err != nil {
		return access{}, err
	}
	found := access{origin: originOf(address), user: address.User}
	known, err := p.repositories()
	for _, entry := range known {
		if strings.TrimRight(entry.URL, "/") != strings.TrimRight(address.String(), "/") {
			continue
		}
		if entry.Username != "" || entry.Password != "" {
			found.user = url.UserPassword(entry.Username, entry.Password)
		}
		files := transport.TLSConfig{CAFile: entry.CAFile, CertFile: entry.CertFile, KeyFile: entry.KeyFile, Insecure: entry.Insecure}
		found.tls, err = transport.TLSConfigFor(&transport.Config{TLS: files})
		break
	}
	return found, err
}

// newRegistryClient takes credentials as Helm does: from `helm registry login`, and then from `docker login`.
func newRegistryClient(client *http.Client) (*auth.Client, error) {
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath(registry.CredentialsFileBasename))
	var store credentials.Store
	store, err := credentials.NewStore(path, credentials.StoreOptions{})
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of registry credentials that can be read", path)
	}
	if docker, err := credentials.NewStoreFromDocker(credentials.StoreOptions{}); err == nil {
		store = credentials.NewStoreWithFallbacks(store, docker)
	}
	return &auth.Client{Client: client, Cache: auth.NewCache(), Credential: credentials.Credential(store)}, nil
}
