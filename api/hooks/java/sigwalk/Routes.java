package java.sigwalk;

import java.util.Arrays;

/** Names a request by its method and its path with the ids folded. The paths so far form a tree of bounded size. */
final class Routes {
    private static final String[] METHODS = {
        "GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "TRACE", "CONNECT", "HTTP"};
    private static final String ID = "{id}";
    private static final String REST = "*";
    private static final int MOST_NODES = 1000;
    private static final int MOST_CHILDREN = 64;
    private static final int MOST_DEPTH = 8;
    private static final int LONGEST_WORD = 32;
    private static final int DIGITS_OF_ID = 4;
    private static final Routes ROOT = new Routes("", "");

    private static int nodes;

    private final String segment;
    private final String path;
    private final long[] names = new long[METHODS.length]; // written whole, on a 64-bit JVM
    private volatile Routes[] children = {};
    private volatile Routes rest;

    private Routes(String segment, String path) {
        this.segment = segment;
        this.path = path;
    }

    /** Clients choose the method, so an unusual one is just HTTP. */
    static int methodOf(String method) {
        int index = 0;
        while (index < METHODS.length - 1 && !METHODS[index].equals(method)) {
            index++;
        }
        return index;
    }

    static String name(int method, String route) {
        return METHODS[method] + " " + (route.isEmpty() ? "/" : route);
    }

    /** The name, as kept by the library. `target` is as in the request's first line. */
    static long keptName(int method, String target) {
        Routes node = of(target == null ? "" : target);
        if (node.names[method] == 0) {
            node.keepName(method);
        }
        return node.names[method];
    }

    private synchronized void keepName(int method) {
        if (names[method] == 0) {
            names[method] = Spans.keep(name(method, path));
        }
    }

    /** A request through a proxy has a scheme and a host first. */
    private static int startOfPath(String target) {
        if (target.startsWith("/")) {
            return 0;
        }
        int host = target.indexOf("://");
        int query = target.indexOf('?');
        int path = host < 0 ? -1 : target.indexOf('/', host + "://".length());
        return query >= 0 && query < path ? -1 : path;
    }

    private static Routes of(String target) {
        Routes node = ROOT;
        int length = target.length();
        int at = startOfPath(target);
        for (int depth = 0; at >= 0 && at < length && target.charAt(at) == '/' && !node.isRest(); ) {
            int start = ++at;
            int digits = 0;
            boolean isData = false;
            for (char each; at < length && (each = target.charAt(at)) != '/' && each != '?' && each != ';'
                    && each != '#'; at++) {
                digits += each >= '0' && each <= '9' ? 1 : 0;
                isData |= each == '@' || each == '%';
            }
            int size = at - start;
            if (size > 0 && ++depth > MOST_DEPTH) {
                return node.rest();
            } else if (size > 0 && (isData || digits == size || digits >= DIGITS_OF_ID || size > LONGEST_WORD)) {
                node = node.child(ID, 0, ID.length());
            } else if (size > 0) {
                node = node.child(target, start, size);
            }
            if (at < length && target.charAt(at) == ';') {
                while (at < length && target.charAt(at) != '/' && target.charAt(at) != '?') {
                    at++;
                }
            }
        }
        return node;
    }

    private boolean isRest() {
        return rest == this;
    }

    private Routes known(String text, int start, int size) {
        for (Routes child : children) {
            if (child.segment.length() == size && text.startsWith(child.segment, start)) {
                return child;
            }
        }
        return null;
    }

    private Routes child(String text, int start, int size) {
        Routes child = known(text, start, size);
        if (child != null || rest != null) {
            return child == null ? rest : child;
        }
        synchronized (ROOT) {
            child = known(text, start, size);
            if (child != null || children.length == MOST_CHILDREN || nodes >= MOST_NODES) {
                return child == null ? rest() : child;
            }
            String word = text.substring(start, start + size);
            Routes[] more = Arrays.copyOf(children, children.length + 1);
            child = new Routes(word, path + "/" + word);
            more[children.length] = child;
            children = more;
            nodes++;
            return child;
        }
    }

    /** Stands for all below this node that has no name of its own. */
    private Routes rest() {
        synchronized (ROOT) {
            if (rest == null) {
                Routes node = new Routes(REST, path + "/" + REST);
                node.rest = node;
                rest = node;
            }
            return rest;
        }
    }
}
