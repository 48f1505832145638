package input

import (
	"crypto/sha256"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"
)

// largeBytes is the size from which a document is worth remembering. An operator's repository holds the same CRD in many files.
const largeBytes = 16 << 10

// recent holds the values of the latest large documents, by the digest of their text.
var recent = lru.New(128)

// recentValue is directValue, but parses a large text only once. Each caller gets a value of its own to change.
func recentValue(text []byte) (any, bool) {
	if len(text) < largeBytes {
		return directValue(text)
	}
	digest := sha256.Sum256(text)
	value, ok := recent.Get(digest)
	if !ok {
		if value, ok = directValue(text); !ok {
			return nil, false
		}
		recent.Add(digest, value)
	}
	return runtime.DeepCopyJSONValue(value), true
}
