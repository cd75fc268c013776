package guard

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/internal/base/fieldpath"
)

// The patterns are compiled on first use, to keep them out of a cold start.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const (
	// referencePattern is $(NAME), $(command), ${NAME} or $NAME: the value comes from elsewhere.
	referencePattern = `\$\([^)]*\)|\$\{\w+\}|\$[A-Z_][A-Z0-9_]*\b`
	valuePattern     = `("[^"]*"|'[^']*'|(?:` + referencePattern + `|[^\s"',;&])+)`
)

// These match a name as [wordsOf] spells it.
var (
	// secretWord allows for names such as PGPASSWORD, and not for TOKENIZER.
	secretWord = lazily(`(password|passwd|passphrase|\bpass|. pwd|secret|token|credential|authorization|(api|access|private) ?key)(s?)\b`)
	// aboutSecret is a word that follows, and makes the setting a fact about a secret.
	aboutSecret = lazily(`\b(file|filename|path|dir|directory|folder|location|mount|volume|name|namespace|ref|env|var|arn|url|uri|endpoint|` +
		`address|addr|host|server|port|ttl|timeout|expiry|expiration|lifetime|duration|interval|period|seconds|age|length|size|limit|count|` +
		`mode|type|kind|method|format|algorithm|policy|provider|backend|store|source|audience|issuer|scope|header|prefix|label|selector|` +
		`region|role|command|helper|enabled|required)s?\b`)
	// secretObject names a Kubernetes Secret.
	secretObject = lazily(`\b(pull|tls|cert|certificate|ca|existing) secrets?$`)
	// switchFlag takes no value, so the next argument is not its own.
	switchFlag = lazily(`^(use|enable|disable|allow|no|skip|require|with|without) `)
)

// These match a value, or any text.
var (
	reference    = lazily(referencePattern)
	noValue      = lazily(`(?i)^((bearer|basic|token)?[\s:"]*|true|false|yes|no|on|off|none|0|1)$`)
	filePath     = lazily(`^\.?/[a-z][a-z0-9._-]*(/[\w.@-]+)+/?$`)
	smallNumber  = lazily(`^\d{1,5}$`)
	assignment   = lazily(`([\w.-]+)(?:\s*=\s*|"\s*:\s*)` + valuePattern)
	flagAndValue = lazily(`(?:^|\s)(--[\w-]+)[ \t]+([^\s-]\S*)`)
	credential   = lazily(`(?i)://[^/\s:@]*:([^/\s@]+)@|\bbearer\s+` + valuePattern)
	camelHump    = lazily(`([a-z0-9])([A-Z])`)
	separators   = lazily(`[^a-z]+`)
)

// secretsIn gives the paths, within decoded JSON, of likely secrets: the value
// of a variable, header or flag that is named like one, and text such as a URL
// with a password.
func secretsIn(path string, value any) []string {
	var found []string
	switch value := value.(type) {
	case string:
		if textHasSecret(value) {
			found = append(found, path)
		}
	case map[string]any:
		name, _ := value["name"].(string)
		literal, _ := value["value"].(string)
		if isSecret(name, literal) {
			return []string{path + ".value"}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, secretsIn(fieldpath.Join(path, key), value[key])...)
		}
	case []any:
		previous := ""
		for i, item := range value {
			text, _ := item.(string)
			if isSecretArgument(previous, text) {
				found = append(found, workload.ItemPath(path, i, item))
			} else {
				found = append(found, secretsIn(workload.ItemPath(path, i, item), item)...)
			}
			previous = text
		}
	}
	return found
}

// textHasSecret looks into an argument, a script or a URL.
func textHasSecret(text string) bool {
	for _, match := range credential().FindAllStringSubmatch(text, -1) {
		if isLiteral(match[1] + match[2]) {
			return true
		}
	}
	for _, match := range flagAndValue().FindAllStringSubmatch(text, -1) {
		if isSecretArgument(match[1], match[2]) {
			return true
		}
	}
	for _, match := range assignment().FindAllStringSubmatch(text, -1) {
		// A value may hold further settings, as a connection string does.
		if isSecret(match[1], match[2]) || textHasSecret(match[2]) {
			return true
		}
	}
	return strings.Contains(text, "PRIVATE KEY-----")
}

func isSecretArgument(flag, next string) bool {
	takesNext := strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= ") && !switchFlag().MatchString(wordsOf(flag))
	return takesNext && !strings.HasPrefix(next, "-") && isSecret(flag, next)
}

// isSecret judges a setting by both its name and its value. Where the name ends
// in a word such as "password", even a short number is taken for one.
func isSecret(name, value string) bool {
	words := wordsOf(name)
	value = unquoted(value)
	mentions := secretWord().FindAllStringIndex(words, -1)
	if len(mentions) == 0 || secretObject().MatchString(words) || !isLiteral(value) {
		return false
	}
	rest := words[mentions[len(mentions)-1][1]:]
	if rest == "" && !strings.HasSuffix(words, "tokens") {
		return true
	}
	_, notDuration := time.ParseDuration(value)
	return !aboutSecret().MatchString(rest) && notDuration != nil && !smallNumber().MatchString(value)
}

// isLiteral is false for a switch, a file's path and a reference to a variable.
func isLiteral(value string) bool {
	value = unquoted(value)
	return !filePath().MatchString(value) && !noValue().MatchString(reference().ReplaceAllString(value, ""))
}

func unquoted(value string) string { return strings.Trim(value, `"' `) }

// wordsOf turns DB_PASSWORD, --db-password and dbPassword into "db password".
func wordsOf(name string) string {
	name = strings.ToLower(camelHump().ReplaceAllString(name, "$1 $2"))
	return strings.TrimSpace(separators().ReplaceAllString(name, " "))
}
