package helm

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/client-go/util/keyutil"
)

func execute(t *testing.T, text string, data any) string {
	t.Helper()
	functions := sprig.TxtFuncMap()
	maps.Copy(functions, RepeatableFuncs())
	var output strings.Builder
	must(t, template.Must(template.New("").Funcs(functions).Parse(text)).Execute(&output, data))
	return output.String()
}

func TestFunctionsGiveTheSameTwice(t *testing.T) {
	ownKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	for _, call := range []string{
		`randAlphaNum 20`, `randAlpha 20`, `randNumeric 20`, `randAscii 20`, `randBytes 20`, `randInt 0 1000000`, `uuidv4`, `shuffle "abcdefghijkl"`,
		`bcrypt "a"`, `htpasswd "a" "b"`, `encryptAES "a" "b"`, `now`, `date "15:04:05.000000000" "now"`, `ago (toDate "2006" "1999")`,
		`keys (dict "a" 1 "b" 2 "c" 3 "d" 4 "e" 5 "f" 6 "g" 7 "h" 8 "i" 9)`, `values (dict "a" 1 "b" 2 "c" 3 "d" 4 "e" 5 "f" 6 "g" 7 "h" 8 "i" 9)`,
		`genPrivateKey "rsa"`, `genCA "a" 1`, `genCAWithKey "a" 1 .`, `genSelfSignedCert "a" nil nil 1`, `genSelfSignedCertWithKey "a" nil nil 1 .`,
		`genSignedCert "a" nil nil 1 (genCA "b" 1)`, `genSignedCertWithKey "a" nil nil 1 (genCAWithKey "b" 1 .) .`,
	} {
		first, second := execute(t, "{{"+call+"}}", string(ownKey)), execute(t, "{{"+call+"}}", string(ownKey))
		if first == "" || first != second {
			t.Errorf("%s gives %q, and then %q", call, first, second)
		}
	}
}

func TestFunctionsKeepTheirMeaning(t *testing.T) {
	for call, want := range map[string]string{
		`encryptAES "key" "sixteen letters!" | decryptAES "key"`: "sixteen letters!",
		`eq (randAlpha 9) (randAlpha 9)`:                         "false",
		`randBytes 30 | b64dec | len`:                            "30",
		`htpasswd "alice" "x" | len`:                             "66",
		`toDate "2006-01-02" "1999-12-31" | date "Jan 2"`:        "Dec 31",
		`toDate "2006-01-02" "1999-12-31" | ago`:                 "24h0m0s",
		`durationRound "2h10m"`:                                  "2h",
		`genPrivateKey "rot13"`:                                  "Unknown type rot13",
	} {
		if got := execute(t, "{{"+call+"}}", nil); got != want {
			t.Errorf("%s gives %q, want %q", call, got, want)
		}
	}
}

func TestCertificatesVerify(t *testing.T) {
	const text = `{{ $made := genCA "authority" 10 }}{{ $ca := buildCustomCert (b64enc $made.Cert) (b64enc $made.Key) }}` +
		`{{ $leaf := genSignedCert "hook" (list "192.0.2.1") (list "hook.shop.svc") 10 $ca }}{{ $ca.Cert }}|{{ $leaf.Cert }}|{{ $leaf.Key }}`
	parts := strings.Split(execute(t, text, nil), "|")
	pair, err := tls.X509KeyPair([]byte(parts[1]), []byte(parts[2]))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(parts[0]))
	for _, name := range []string{"hook.shop.svc", "192.0.2.1"} {
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: renderTime})
		must(t, err)
	}
}
