package pull

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// Mirror sends every address that begins with From to To.
type Mirror struct{ From, To string }

// Mirrors applies the mirror with the longest From.
type Mirrors []Mirror

// ParseMirrors reads arguments of the form FROM=TO.
func ParseMirrors(arguments []string) (Mirrors, error) {
	var mirrors Mirrors
	for _, argument := range arguments {
		from, to, _ := strings.Cut(argument, "=")
		if from == "" || !strings.Contains(to, "://") {
			return nil, errors.New("--mirror takes FROM=TO, where TO is a URL")
		}
		if strings.HasSuffix(from, "/") || strings.HasSuffix(to, "/") { // an address is compared without a final slash
			from, to = strings.TrimSuffix(from, "/"), strings.TrimSuffix(to, "/")
		}
		mirrors = append(mirrors, Mirror{from, to})
	}
	return mirrors, nil
}

// apply returns where to fetch an address. A credential in it is for the original host, and so is dropped.
func (m Mirrors) apply(address string) string {
	var best Mirror
	public := lock.Public(address)
	for _, mirror := range m {
		if strings.HasPrefix(public, mirror.From) && len(mirror.From) > len(best.From) {
			best = mirror
		}
	}
	if best.From == "" {
		return address
	}
	return best.To + public[len(best.From):]
}

// Hosts holds patterns: a name, a name with a port, or *.domain. With none, every host may be asked.
type Hosts []string

// ParseHosts checks the arguments of --allow-host. The hosts of the given URLs, which the user chose too, are added.
func ParseHosts(arguments []string, urls ...string) (Hosts, error) {
	if len(arguments) == 0 {
		return nil, nil
	}
	var hosts Hosts
	for _, host := range arguments {
		if host == "" || strings.ContainsAny(strings.TrimPrefix(host, "*."), "/*@ ") {
			return nil, fmt.Errorf("--allow-host takes a name such as ghcr.io, ghcr.io:443 or *.github.io, not %q", host)
		}
		hosts = append(hosts, strings.ToLower(host))
	}
	for _, address := range urls {
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
			hosts = append(hosts, strings.ToLower(parsed.Host))
		}
	}
	return hosts, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}

func (h Hosts) check(address *url.URL) error {
	if len(h) == 0 {
		return nil
	}
	name, port := strings.ToLower(address.Hostname()), cmp.Or(address.Port(), defaultPorts[address.Scheme])
	for _, pattern := range h {
		allowed := url.URL{Host: pattern}
		domain, isWildcard := strings.CutPrefix(allowed.Hostname(), "*")
		if (name == domain || isWildcard && strings.HasSuffix(name, domain)) && (allowed.Port() == "" || allowed.Port() == port) {
			return nil
		}
	}
	return fmt.Errorf("the host %s is not among those of --allow-host", address.Host)
}

// parseAddress does not quote an address that it refuses, which may hold a credential.
func parseAddress(address string, schemes ...string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Hostname() != "" && slices.Contains(schemes, parsed.Scheme) {
		return parsed, nil
	}
	if sight.HasPlaceholder(address) {
		return nil, errors.New("its address holds a placeholder; give the value with --var")
	}
	return nil, fmt.Errorf("its address is not a URL that begins with %s://", strings.Join(schemes, ":// or "))
}
