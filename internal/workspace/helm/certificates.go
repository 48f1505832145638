package helm

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
	"text/template"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The certificates are real, since the server parses a TLS Secret and a CRD's caBundle.
// New keys are all Ed25519, the one kind that Go derives from a seed.

// certificate has no name of its own, so that the result of Sprig's buildCustomCert is assignable to it.
type certificate = struct{ Cert, Key string }

// subject is what a certificate is asked for.
type subject struct {
	name       string
	ips, hosts []any
	days       int
	isCA       bool
}

func (c chance) certificateFuncs() template.FuncMap {
	return template.FuncMap{
		"genPrivateKey": func(kind string) string {
			if !slices.Contains([]string{"", "rsa", "dsa", "ecdsa", "ed25519"}, kind) {
				return "Unknown type " + kind
			}
			return c.newKey()
		},
		"genCA": func(name string, days int) (certificate, error) {
			return c.issue(subject{name: name, days: days, isCA: true}, c.newKey(), nil)
		},
		"genCAWithKey": func(name string, days int, key string) (certificate, error) {
			return c.issue(subject{name: name, days: days, isCA: true}, key, nil)
		},
		"genSelfSignedCert": func(name string, ips, hosts []any, days int) (certificate, error) {
			return c.issue(subject{name: name, ips: ips, hosts: hosts, days: days}, c.newKey(), nil)
		},
		"genSelfSignedCertWithKey": func(name string, ips, hosts []any, days int, key string) (certificate, error) {
			return c.issue(subject{name: name, ips: ips, hosts: hosts, days: days}, key, nil)
		},
		"genSignedCert": func(name string, ips, hosts []any, days int, ca certificate) (certificate, error) {
			return c.issue(subject{name: name, ips: ips, hosts: hosts, days: days}, c.newKey(), &ca)
		},
		"genSignedCertWithKey": func(name string, ips, hosts []any, days int, ca certificate, key string) (certificate, error) {
			return c.issue(subject{name: name, ips: ips, hosts: hosts, days: days}, key, &ca)
		},
	}
}

func (c chance) newKey() string {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(c.bytes(ed25519.SeedSize))) // it knows this kind of key
	return string(pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}))
}

// issue returns a certificate for a key. With no authority, the key signs it.
func (c chance) issue(s subject, key string, authority *certificate) (certificate, error) {
	request, err := s.request(new(big.Int).SetBytes(c.bytes(16)))
	if err != nil {
		return certificate{}, err
	}
	holder, err := parseKey(key)
	if err != nil {
		return certificate{}, err
	}
	parent, signer := request, holder
	if authority != nil {
		parents, err := cert.ParseCertsPEM([]byte(authority.Cert))
		if err != nil {
			return certificate{}, fmt.Errorf("error parsing certificate: %w", err)
		}
		if signer, err = parseKey(authority.Key); err != nil {
			return certificate{}, err
		}
		parent = parents[0]
	}
	// With no source of chance, ECDSA signs repeatably too.
	der, err := x509.CreateCertificate(nil, request, parent, holder.Public(), signer)
	if err != nil {
		return certificate{}, fmt.Errorf("error creating certificate: %w", err)
	}
	return certificate{Cert: string(pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})), Key: key}, nil
}

func (s subject) request(serial *big.Int) (*x509.Certificate, error) {
	request := &x509.Certificate{
		SerialNumber:          serial,
		Subject:               pkix.Name{CommonName: s.name},
		NotBefore:             renderTime,
		NotAfter:              renderTime.AddDate(0, 0, s.days),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
		IsCA:                  s.isCA,
	}
	if s.isCA {
		request.KeyUsage |= x509.KeyUsageCertSign
	}
	for _, ip := range s.ips {
		text, _ := ip.(string)
		address := net.ParseIP(text)
		if address == nil {
			return nil, fmt.Errorf("error parsing ip: %v", ip)
		}
		request.IPAddresses = append(request.IPAddresses, address)
	}
	for _, host := range s.hosts {
		name, ok := host.(string)
		if !ok {
			return nil, fmt.Errorf("error processing alternate dns name: %v is not a string", host)
		}
		request.DNSNames = append(request.DNSNames, name)
	}
	return request, nil
}

func parseKey(text string) (crypto.Signer, error) {
	key, err := keyutil.ParsePrivateKeyPEM([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("parsing private key: %w", err)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errors.New("parsing private key: it cannot sign")
	}
	return signer, nil
}
