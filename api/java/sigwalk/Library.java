package sigwalk;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * Links this class loader to libsigwalk.so. A JVM gives a library to one loader only, so each unpacks a copy of its
 * own from the jar, and a later copy passes its calls on to the first.
 */
final class Library {
    private static final String MAIN = "libsigwalk.so";
    /** Is in the name of each file that only the network's plug-in needs. */
    private static final String OF_PLUGIN = "sigwalk-net";
    private static final String CHOSEN_FOLDER = "sigwalk.tmpdir";
    /** Tells other loaders that a copy is loaded, and where it looks for its plug-in. */
    private static final String FIRST_FOLDER = "sigwalk.unpacked";
    private static final String WAY_OUT = ". Give -D" + CHOSEN_FOLDER
            + "=FOLDER, naming one that is writable and not mounted noexec, or use -agentpath:" + MAIN;
    private static final int OTHERS_WRITE = 022;
    private static final int STICKY = 01000;

    private static boolean hasTried;
    private static boolean isLinked;

    private Library() {}

    /** Only if the library is in the process already, though as no agent that the JVM knows of. */
    static synchronized boolean linkIfPresent() {
        try {
            String preload = hasTried ? null : System.getenv("LD_PRELOAD");
            for (String path : preload == null ? new String[0] : preload.split("[: ]")) {
                if (path.equals(MAIN) || path.endsWith("/" + MAIN)) {
                    return linkPreloaded(path) || link();
                }
            }
            return isLinked || (System.getProperty(FIRST_FOLDER) != null && link());
        } catch (SecurityException refused) {
            return false;
        }
    }

    private static boolean linkPreloaded(String path) {
        try {
            if (path.equals(MAIN)) {
                System.loadLibrary("sigwalk");
            } else {
                System.load(new File(path).getAbsolutePath());
            }
            hasTried = true;
            isLinked = true;
        } catch (UnsatisfiedLinkError | RuntimeException refused) {
            // Another class loader has it, or native access is denied.
        }
        return isLinked;
    }

    /** False if that cannot be done here, after one line that says why. */
    static synchronized boolean link() {
        if (!hasTried) {
            hasTried = true;
            try {
                unpackAndLoad();
                isLinked = true;
            } catch (IOException | UnsatisfiedLinkError | RuntimeException failure) {
                say("not profiling: " + failure.getMessage());
            }
        }
        return isLinked;
    }

    static void say(String line) {
        System.err.println("sigwalk: " + line);
    }

    private static String resources() {
        String arch = System.getProperty("os.arch");
        return "native/" + System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-"
                + (arch.equals("amd64") ? "x86_64" : arch) + "/";
    }

    private static List<String> files(boolean ofPlugin) throws IOException {
        InputStream index = Library.class.getResourceAsStream(resources() + "files");
        if (index == null) {
            throw new IOException("this jar has no library for " + System.getProperty("os.name") + " on "
                    + System.getProperty("os.arch"));
        }
        List<String> names = new ArrayList<>();
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(index, StandardCharsets.UTF_8))) {
            for (String name; (name = lines.readLine()) != null; ) {
                if (name.contains(OF_PLUGIN) == ofPlugin) {
                    names.add(name);
                }
            }
        }
        return names;
    }

    private static void unpack(List<String> names, Path folder) throws IOException {
        for (String name : names) {
            Path file = folder.resolve(name);
            if (!Files.exists(file)) {
                file.toFile().deleteOnExit();
                try (InputStream bytes = Library.class.getResourceAsStream(resources() + name)) {
                    Files.copy(bytes, file);
                }
            }
        }
    }

    private static void unpackAndLoad() throws IOException {
        List<String> names = files(false);
        String chosen = System.getProperty(CHOSEN_FOLDER);
        Path parent = Paths.get(chosen == null ? System.getProperty("java.io.tmpdir") : chosen);
        Path folder;
        try {
            folder = newPrivateFolder(chosen == null ? guarded(parent) : parent.toRealPath());
            folder.toFile().deleteOnExit();
            unpack(names, folder);
        } catch (IOException failure) {
            throw new IOException("cannot unpack the library into " + parent + ": " + failure + WAY_OUT, failure);
        }
        try {
            System.load(folder.resolve(MAIN).toString());
        } catch (UnsatisfiedLinkError failure) {
            throw new IOException("cannot load the library: " + failure.getMessage() + WAY_OUT, failure);
        } finally {
            // At once, so that a process that is killed leaves little behind.
            folder.resolve(MAIN).toFile().delete();
        }
        System.getProperties().putIfAbsent(FIRST_FOLDER, folder.toString());
    }

    /** That folder or /tmp, whichever no other user can rename things in, nor in any folder above. */
    private static Path guarded(Path wanted) throws IOException {
        Object user = Files.getAttribute(Paths.get("/proc/self"), "unix:uid");
        for (Path candidate : new Path[] {wanted, Paths.get("/tmp")}) {
            Path real = candidate.toRealPath();
            Path folder = real;
            while (folder != null && isGuarded(folder, user)) {
                folder = folder.getParent();
            }
            if (folder == null) {
                return real;
            }
        }
        throw new IOException("another user could replace it there");
    }

    private static boolean isGuarded(Path folder, Object user) throws IOException {
        int mode = (Integer) Files.getAttribute(folder, "unix:mode");
        Object owner = Files.getAttribute(folder, "unix:uid");
        // In a user namespace root may show under another number, but it still owns the root folder.
        boolean isTrusted = owner.equals(user) || owner.equals(0)
                || owner.equals(Files.getAttribute(folder.getRoot(), "unix:uid"));
        return isTrusted && ((mode & OTHERS_WRITE) == 0 || (mode & STICKY) != 0);
    }

    /** Files.createTempDirectory would first spend tens of milliseconds on a SecureRandom. */
    private static Path newPrivateFolder(Path parent) throws IOException {
        for (int tries = 0; ; tries++) {
            try {
                return Files.createDirectory(parent.resolve("sigwalk-" + Long.toHexString(System.nanoTime())),
                        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            } catch (FileAlreadyExistsException taken) {
                if (tries == 100) {
                    throw taken;
                }
            }
        }
    }

    /** The plug-in is large, so it is unpacked only for options that may use it. Null is no options. */
    static synchronized void prepareFor(String options) {
        String text = options == null ? "" : options.toLowerCase(Locale.ROOT);
        if (text.contains("listen") || text.contains("push") || text.contains("otlp")) {
            try {
                String folder = System.getProperty(FIRST_FOLDER);
                if (folder != null && new File(folder).isDirectory()) {
                    unpack(files(true), Paths.get(folder));
                }
            } catch (IOException | RuntimeException failure) {
                say("cannot unpack the plug-in: " + failure);
            }
        }
    }
}
